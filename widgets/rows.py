"""The form's rows: one for each input, attribute and output. A row holds text, and judges none."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Generic, TypeVar

import ipywidgets as widgets

from opkit.spec.draft import Draft
from opkit.spec.grammar import Alias, Arg, Output, parse_aliases
from opkit.spec.types import TYPES
from opkit_widgets.parts import Message, checkbox, dropdown, text_field

_OPTIONAL = "It may be None"
_GRADIENT = "A gradient flows through it"
_NEEDED = "Untick it if the gradient needs none of its values: its memory is then freed early"


class Row:
    """`fields` are laid out in a line, with the row's error under them."""

    def __init__(self, name: str) -> None:
        self.name = text_field(name, "name", 120)
        self.message = Message()
        self.fields: list[Any] = []

    @property
    def label(self) -> str:
        return str(self.name.value.strip())


class ArgRow(Row):
    """Its `domain` has a text field for each key of `cases` that the form offers."""

    def __init__(self, arg: Arg, types: Sequence[str]) -> None:
        super().__init__(arg.name)
        self.type = dropdown(types, arg.type_name, 120)
        self.default = text_field(arg.default or "", "none", 120, "A C++ constant, such as 1.0")
        self.aliases = text_field("", "none", 80, "PyTorch's name for it, as input for x")
        self.domain: dict[str, Any] = {}

    @property
    def declaration(self) -> str:
        return str(Arg(self.type.value, self.label, self.default.value.strip() or None))


class InputRow(ArgRow):
    HEADINGS: ClassVar = {
        "type": 120,
        "name": 120,
        "valid shapes": 130,
        "valid range": 100,
        "fixed dtype": 90,
        "torch's name": 80,
    }

    def __init__(
        self, arg: Arg, domain: dict[str, str], *, optional: bool, grad: bool, needed: bool
    ) -> None:
        super().__init__(arg, [name for name, each in TYPES.items() if each.kind == "tensor"])
        self.domain = {
            "shape": text_field(
                domain.get("shape", ""), "any, or *batch n", 130, 'Any, if left empty. "" is 0-d.'
            ),
            "range": text_field(
                domain.get("range", ""), "any, or 0, 1", 100, "Everything, if left empty"
            ),
            "dtype": text_field(domain.get("dtype", ""), "as checked", 90, "As int64 for an index"),
        }
        self.optional = checkbox(optional, "optional", _OPTIONAL)
        self.grad = checkbox(grad, "has gradient", _GRADIENT)
        self.needed = checkbox(needed, "backward reads it", _NEEDED)
        self.fields = [
            self.type,
            self.name,
            *self.domain.values(),
            self.aliases,
            self.optional,
            self.grad,
            self.needed,
        ]


class AttributeRow(ArgRow):
    HEADINGS: ClassVar = {
        "type": 120,
        "name": 120,
        "default": 120,
        "values to try": 160,
        "or a range": 110,
        "or every axis of": 100,
        "torch's name": 80,
    }

    def __init__(self, arg: Arg, domain: dict[str, str]) -> None:
        super().__init__(arg, [name for name, each in TYPES.items() if each.kind != "tensor"])
        self.domain = {
            "choices": text_field(domain.get("choices", ""), "0.5, 2", 160),
            "range": text_field(domain.get("range", ""), "low, high", 110),
            "axis_of": text_field(domain.get("axis_of", ""), "an input", 100),
        }
        self.fields = [self.type, self.name, self.default, *self.domain.values(), self.aliases]


class OutputRow(Row):
    HEADINGS: ClassVar = {
        "type": 120,
        "name": 120,
        "list's length": 130,
        "in place of": 100,
        "a view of": 90,
    }

    def __init__(self, output: Output, draft: Draft) -> None:
        super().__init__(output.name)
        self._output, name = output, output.name

        def aliased(aliases: str) -> str:
            return next((each.input for each in parse_aliases(aliases) if each.output == name), "")

        self.type = dropdown(
            ["Tensor", "Tensor[]"], "Tensor[]" if output.is_list else "Tensor", 120
        )
        self.size = text_field(output.size or "", "num, or x.size()", 130, "A C++ expression")
        self.inplace = text_field(aliased(draft.inplace), "an input", 100, "Adds the variant op_")
        self.view = text_field(aliased(draft.view), "an input", 90, "It shares that one's memory")
        self.optional = checkbox(name in draft.optional, "optional", _OPTIONAL)
        self.grad = checkbox(name not in draft.no_gradient, "has gradient", _GRADIENT)
        self.needed = checkbox(name in (draft.backward_needs or ()), "backward reads it", _NEEDED)
        self.intermediate = checkbox(
            name in draft.intermediate, "intermediate", "Kept for backward alone"
        )
        self.fields = [self.type, self.name, self.size, self.inplace, self.view]
        self.fields += [self.optional, self.grad, self.needed, self.intermediate]

    @property
    def declaration(self) -> str:
        is_list = self.type.value == "Tensor[]"
        name = self._output.given_name if self.label == self._output.name else self.label or "?"
        return str(Output(is_list, name, self.size.value.strip() if is_list else None))

    def alias(self, field: Any) -> list[Alias]:
        """For `inplace` or `view`."""
        return [Alias(name, self.label)] if (name := field.value.strip()) else []


AnyRow = TypeVar("AnyRow", bound=Row)


class Rows(Generic[AnyRow]):
    """A list of rows that the user can add to and remove from."""

    def __init__(
        self, noun: str, blank: Callable[[], AnyRow], on_change: Callable[[], None]
    ) -> None:
        self.rows: list[AnyRow] = []
        self.message = Message()
        self._on_change = on_change
        self._list = widgets.VBox()
        self.add_button = widgets.Button(description=f"Add {noun}", icon="plus")
        self.add_button.on_click(lambda _: self.add(blank()))
        self.view = widgets.VBox([self._list, self.message, self.add_button])

    def add(self, row: AnyRow) -> None:
        remove = widgets.Button(icon="trash", tooltip="Remove", layout={"width": "36px"})
        remove.on_click(lambda _: self.remove(row))
        for field in row.fields:
            field.observe(lambda _: self._on_change(), "value")
        # On a narrow page the boxes move to the next line together.
        boxes = [field for field in row.fields if isinstance(field, widgets.Checkbox)]
        parts = [
            *(field for field in row.fields if field not in boxes),
            remove,
            widgets.HBox(boxes),
        ]
        line = widgets.HBox(parts, layout={"flex_flow": "row wrap"})
        self.rows.append(row)
        self._list.children += (widgets.VBox([line, row.message]),)
        self._on_change()

    def remove(self, row: AnyRow) -> None:
        index = self.rows.index(row)
        del self.rows[index]
        self._list.children = self._list.children[:index] + self._list.children[index + 1 :]
        self._on_change()

    def replace_all(self, rows: Sequence[AnyRow]) -> None:
        self.rows, self._list.children = [], ()
        for row in rows:
            self.add(row)
