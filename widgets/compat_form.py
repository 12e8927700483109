"""The form that writes a C++ test of an at:: function. Choosing the cases is opkit's work."""

import os
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ipywidgets as widgets
from markupsafe import escape

from opkit import CompatTests, OpkitError
from opkit.compat.generate.generator import Generated, generate, save
from opkit.compat.generate.given import parse_arguments
from opkit.compat.inventory import take_inventory
from opkit.compat.signatures import find_overloads
from opkit_widgets.language import LanguageMenu, Words
from opkit_widgets.parts import Message, checkbox, code, section, text_field


class CompatForm(widgets.VBox):  # type: ignore[misc]
    """A form for `opkit compat-new`. Nothing is written until a button is pressed."""

    def __init__(
        self, function: str = "", *, to: str | os.PathLike[str] = ".", language: str | None = None
    ) -> None:
        self._language = LanguageMenu(self, language)
        offered = [each.name for each in take_inventory([]).functions]
        self._function = widgets.Combobox(
            function,
            options=offered,
            placeholder="such as sum, or sum.dim_IntList",
            tooltip="The list has what this Paddle offers. Any other of ATen's functions will do",
            layout={"width": "330px"},
        )
        self._arguments = text_field(
            "",
            "found by trial, or as in dim=1 self=[4,4]",
            330,
            "NAME=VALUE, with spaces between them. For a tensor, give its shape",
        )
        self._groups = {
            "optional": checkbox(
                True, "optional rows", "Empty, non-contiguous, bool, NaN and so on"
            ),
            "variants": checkbox(True, "variants", "Other overloads, methods, in-place and out="),
            "errors": checkbox(True, "errors", "Calls that torch refuses"),
        }
        self._to = text_field(
            os.fspath(to),
            "folder or file",
            330,
            "A folder, a .cpp file or a PaddleCppAPITest checkout",
        )
        self._force = checkbox(False, "replace a file that exists", "A copy of it is kept")
        self._function_message, self._message = Message(), Message()
        self._signatures, self._result = widgets.HTML(), widgets.HTML()
        self._status = Words(css="line-height:1.4;white-space:pre-wrap")
        self._buttons = [
            widgets.Button(description="Preview", icon="eye"),
            widgets.Button(description="Write", icon="save"),
            widgets.Button(description="Write and run", icon="play", button_style="primary"),
        ]
        actions = (self._preview, self.save, self._run)
        for button, action in zip(self._buttons, actions, strict=True):
            button.on_click(lambda _, action=action: self._guarded(action))
        self._function.observe(lambda _: self._show_signatures(), "value")
        wrapping = {"flex_flow": "row wrap"}
        super().__init__(
            [
                section(
                    "Function",
                    widgets.HBox([self._function, self._language]),
                    self._function_message,
                    self._signatures,
                ),
                section("Arguments", self._arguments),
                section("Cases", widgets.HBox(list(self._groups.values()), layout=wrapping)),
                section("Write to", widgets.HBox([self._to, self._force], layout=wrapping)),
                section("", widgets.HBox(self._buttons), self._status, self._message),
                self._result,
            ]
        )
        self._show_signatures()
        self._language.translate()

    def __repr__(self) -> str:
        """What a notebook shows where there is no live kernel."""
        return f"CompatForm({self._function.value!r}, to={self._to.value!r})"

    def save(self) -> CompatTests:
        """Write the test, as `CompatTests.new` does."""
        generated = self._generated()
        self._say(save(generated, force=self._force.value))
        return CompatTests(generated.path)

    def _preview(self) -> None:
        generated = self._generated()
        self._say("\n".join(["Not written yet.", *generated.notes]))
        source = f"<b>{escape(generated.path)}</b>{code(generated.text)}"
        self._result.value = f'<div style="max-height:32em;overflow:auto">{source}</div>'

    def _run(self) -> None:
        report = self.save().check()._repr_html_()
        self._result.value = f'<div style="line-height:1.4">{report}</div>'

    def _generated(self) -> Generated:
        try:
            words = shlex.split(self._arguments.value)
        except ValueError as error:
            raise OpkitError(f"The arguments cannot be read: {error}.") from None
        without = [group for group, box in self._groups.items() if not box.value]
        to = Path(self._to.value.strip())
        return generate(self._function.value, to, parse_arguments(words), without)

    def _show_signatures(self) -> None:
        schemas, problem = [], ""
        try:
            if self._function.value.strip():
                schemas = [each.schema for each in find_overloads(self._function.value)]
        except OpkitError as error:
            problem = str(error)
        self._function_message.show(problem)
        self._signatures.value = code("\n".join(schemas)) if schemas else ""
        for button in self._buttons:
            button.disabled = not schemas

    def _say(self, text: str) -> None:
        self._status.text = text
        self._language.translate()

    def _guarded(self, action: Callable[[], Any]) -> None:
        self._say("Working. The first run also precompiles headers.")
        self._message.show("")
        self._result.value = ""
        try:
            action()
        except OpkitError as error:  # In a widget's callback it would go to the log, unseen.
            self._say("")
            self._message.show(str(error))
