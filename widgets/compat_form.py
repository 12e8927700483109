"""The form that writes a C++ test of an at:: function. Choosing the cases is opkit's work."""

import os
import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import ipywidgets as widgets
from markupsafe import escape

from opkit import CompatTests, OpkitError
from opkit.base.errors import explaining_os_errors
from opkit.base.files import given_path, is_present
from opkit.base.messages import Message, message_of, template
from opkit.compat.comparer import TIMEOUT, compare_with_progress
from opkit.compat.generate.generator import GeneratedTest, SavedTest, existing_test, generate, save
from opkit.compat.generate.given import parse_arguments, rejoin
from opkit.compat.inventory import take_inventory
from opkit.compat.signatures import find_overloads
from opkit.compat.sources import SUFFIXES, find_sources
from opkit.report.html import render_template
from opkit.report.links import href_of, linked
from opkit.report.progress import progress_of
from opkit_widgets.base_form import BaseForm
from opkit_widgets.language import LanguageMenu, TranslatedLabel
from opkit_widgets.parts import FieldError, checkbox, code, section, text_field


class CompatForm(BaseForm):
    """A form for `opkit compat-new`. Nothing is written until a button is pressed."""

    @explaining_os_errors()
    def __init__(
        self, function: str = "", *, to: str | os.PathLike[str] = ".", language: str | None = None
    ) -> None:
        self._language = LanguageMenu(self, language)
        offered = [each.name for each in take_inventory([]).functions]
        self._function = widgets.Combobox(
            function,
            options=offered,
            placeholder=template("such as sum, or sum.dim_IntList"),
            tooltip=template(
                "The list has what this Paddle offers. Any other of ATen's functions will do"
            ),
            layout={"width": "330px"},
        )
        self._arguments = text_field(
            "",
            template("found by trial, or as in dim=1 self=[4,4]"),
            330,
            template("NAME=VALUE, with spaces between them. For a tensor, give its shape"),
        )
        self._groups = {
            "optional": checkbox(
                True,
                template("optional rows"),
                template("Empty, non-contiguous, bool, NaN and so on"),
            ),
            "variants": checkbox(
                True, template("variants"), template("Other overloads, methods, in-place and out=")
            ),
            "errors": checkbox(True, template("errors"), template("Calls that torch refuses")),
        }
        self._to = text_field(
            os.fspath(to),
            template("folder or file"),
            330,
            template("A folder, a .cpp file or a PaddleCppAPITest checkout"),
        )
        self._force = checkbox(
            False, template("replace a file that exists"), template("A copy of it is kept")
        )
        self._function_message, self._message = FieldError(), FieldError()
        self._signatures, self._result = widgets.HTML(), widgets.HTML()
        self._status = TranslatedLabel(css="line-height:1.4;white-space:pre-wrap")
        self._progress = widgets.HTML()
        self._notes = widgets.VBox()
        self._is_working, self._has_function, self._last_report = False, False, ""
        self._buttons = [
            widgets.Button(description=template("Preview"), icon="eye"),
            widgets.Button(description=template("Write"), icon="save"),
            widgets.Button(
                description=template("Write and run"), icon="play", button_style="primary"
            ),
            widgets.Button(
                description=template("Run"),
                icon="play",
                tooltip=template("Runs the file as it is, and writes nothing"),
            ),
        ]
        actions = (self._preview, self._write, self._write_and_run, self._run)
        for button, action in zip(self._buttons, actions, strict=True):
            button.on_click(lambda _, action=action: self._guarded(action))
        self._function.observe(lambda _: self._show_signatures(), "value")
        self._to.observe(lambda _: self._enable_buttons(), "value")
        wrapping = {"flex_flow": "row wrap"}
        super().__init__(
            [
                section(
                    template("Function"),
                    widgets.HBox([self._function, self._language]),
                    self._function_message,
                    self._signatures,
                ),
                section(template("Arguments"), self._arguments),
                section(
                    template("Cases"), widgets.HBox(list(self._groups.values()), layout=wrapping)
                ),
                section(
                    template("Write to"), widgets.HBox([self._to, self._force], layout=wrapping)
                ),
                section(
                    "",
                    widgets.HBox(self._buttons, layout=wrapping),
                    self._status,
                    self._progress,
                    self._message,
                    self._notes,
                ),
                self._result,
            ]
        )
        self._show_signatures()
        self._language.translate()

    def __repr__(self) -> str:
        """Return what a notebook shows where there is no live kernel."""
        call = f"CompatForm({self._function.value!r}, to={self._to.value!r})"
        return f"{call}\n{self._last_report}".rstrip()

    @explaining_os_errors()
    def save(self) -> CompatTests:
        """Write the test, as `CompatTests.new` does."""
        saved = save(self._generated(), force=self._force.value)
        self._show_notes(saved.generated, saved)
        return CompatTests(saved.generated.path)

    # Each button's action returns the status that the form then shows.

    def _preview(self) -> str:
        generated = self._generated()
        self._show_notes(generated, None)
        source = f"<b>{escape(generated.path)}</b>{code(generated.text)}"
        self._result.value = f'<div style="max-height:32em;overflow:auto">{source}</div>'
        return template("Previewed. Nothing is written yet.")

    def _write(self) -> str:
        self.save()
        return template("Written.")

    def _write_and_run(self) -> str:
        return self._compare(self.save().paths[0])

    def _run(self) -> str:
        file = existing_test(self._function.value, self._destination)
        if not is_present(file):
            raise OpkitError(
                Message("There is no {file} to run. Press Write and run to make it.", file=file)
            )
        return self._compare(file)

    def _compare(self, file: Path) -> str:
        report = compare_with_progress(find_sources([file]), TIMEOUT, self._progress_line())
        self._result.value = f'<div style="line-height:1.4">{report._repr_html_()}</div>'
        self._last_report = repr(report)
        return (
            template("The comparison passed.")
            if report.passed
            else template("The comparison failed.")
        )

    @property
    def _destination(self) -> Path:
        return given_path(Message("Write to"), self._to.value.strip() or ".")

    def _generated(self) -> GeneratedTest:
        try:
            words = rejoin(shlex.split(self._arguments.value))
        except ValueError as error:
            raise OpkitError(
                Message("The arguments cannot be read: {reason}.", reason=error)
            ) from None
        without = [group for group, box in self._groups.items() if not box.value]
        function = self._function.value
        with progress_of(function, self._progress_line()) as progress:
            return generate(function, self._destination, parse_arguments(words), without, progress)

    @contextmanager
    def _progress_line(self) -> Iterator[Callable[[str], None]]:
        def show(text: str) -> None:
            self._progress.value = render_template("progress", text=text)

        try:
            yield show
        finally:
            self._progress.value = ""

    def _show_notes(self, generated: GeneratedTest, saved: SavedTest | None) -> None:
        backup = saved.backup if saved else None
        href = (href_of(backup) or href_of(linked(backup))) if backup else None
        html = render_template("compat_notes", generated=generated, saved=saved, href=href)
        if href is None:
            self._notes.children = (widgets.HTML(html),)
            return
        # JupyterLab opens a link to a file from an output area, and not from an HTML widget.
        output = {"output_type": "display_data", "data": {"text/html": html}, "metadata": {}}
        self._notes.children = (widgets.Output(outputs=(output,)),)

    def _show_signatures(self) -> None:
        schemas, problem = [], ""
        try:
            if self._function.value.strip():
                schemas = [each.schema for each in find_overloads(self._function.value)]
        except OpkitError as error:
            problem = message_of(error)
        self._has_function = bool(schemas)
        self._function_message.show(problem)
        self._signatures.value = code("\n".join(schemas)) if schemas else ""
        self._enable_buttons()

    def _enable_buttons(self) -> None:
        *writers, run = self._buttons
        for button in writers:
            button.disabled = self._is_working or not self._has_function
        names_file = self._to.value.strip().endswith(SUFFIXES)
        run.disabled = self._is_working or not (self._has_function or names_file)

    def _say(self, text: str) -> None:
        self._status.text = text
        self._language.translate()

    def _guarded(self, action: Callable[[], str]) -> None:
        """Run a button's action. What a widget's callback raises would go to the log, unseen."""
        status = template("Stopped by an error.")
        try:
            self._is_working = True
            self._enable_buttons()
            self._say(template("Working. The first run also precompiles headers."))
            self._message.show("")
            self._result.value, self._notes.children, self._last_report = "", (), ""
            with explaining_os_errors():
                status = action()
        except KeyboardInterrupt:
            status = template("Interrupted. Press a button to start again.")
        except OpkitError as error:
            self._message.show(message_of(error))
        except Exception as error:
            self._message.show(f"{type(error).__name__}: {error}")
            raise  # It is a fault of the kit's, so the log is to have its traceback.
        finally:
            self._is_working = False
            self._enable_buttons()
            self._say(status)
            self._update_summary()
