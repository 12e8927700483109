"""The form's rows: one for each input, attribute and output. A row holds text, and judges none."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Generic, TypeVar

import ipywidgets as widgets

from opkit.base.messages import template
from opkit.spec.draft import Draft
from opkit.spec.grammar import Alias, Arg, Output, parse_aliases
from opkit.spec.shapes import Dim
from opkit.spec.types import TYPES
from opkit_widgets.parts import FieldError, checkbox, columns, dropdown, small_label, text_field

_OPTIONAL = template("It may be None")
_GRADIENT = template("A gradient flows through it")
_NEEDED = template(
    "Untick it if the gradient needs none of its values: its memory is then freed early"
)
_BUTTON_WIDTH = 30


class FormRow:
    """One input, attribute or output.

    Its `fields` stand under the `HEADINGS`, which give their widths, and its checkboxes follow.
    """

    HEADINGS: ClassVar[dict[str, int]] = {}

    def __init__(self, name: str) -> None:
        self.name = text_field(name, template("name"), 120)
        self.message = FieldError()
        self.fields: list[Any] = []
        self.hint = widgets.HBox(layout={"display": "none"})
        self.up, self.down, self.remove = (
            widgets.Button(
                icon=icon, tooltip=tooltip, layout={"width": f"{_BUTTON_WIDTH}px", "padding": "0"}
            )
            for icon, tooltip in (
                ("arrow-up", template("Move up")),
                ("arrow-down", template("Move down")),
                ("trash", template("Remove")),
            )
        )

    @property
    def label(self) -> str:
        return str(self.name.value.strip())


class ArgRow(FormRow):
    """An argument. Its `domain` has a text field for each key of `cases` that the form offers."""

    def __init__(self, arg: Arg, types: Sequence[str]) -> None:
        super().__init__(arg.name)
        self.type = dropdown(types, arg.type_name, 120)
        self.default = text_field(
            arg.default or "", template("e.g. 1.0"), 120, template("A C++ constant, such as 1.0")
        )
        self.aliases = text_field(
            "", template("e.g. input"), 80, template("PyTorch's name for it, as input for x")
        )
        self.domain: dict[str, Any] = {}

    @property
    def declaration(self) -> str:
        return str(Arg(self.type.value, self.label, self.default.value.strip() or None))


class InputRow(ArgRow):
    HEADINGS: ClassVar = {
        template("type"): 120,
        template("name"): 120,
        template("valid shapes"): 130,
        template("valid range"): 100,
        template("fixed dtype"): 90,
        template("torch's name"): 90,
    }

    def __init__(
        self, arg: Arg, domain: dict[str, str], *, optional: bool, grad: bool, needed: bool
    ) -> None:
        super().__init__(arg, [name for name, each in TYPES.items() if each.kind == "tensor"])
        self.domain = {
            "shape": text_field(
                domain.get("shape", ""),
                template("e.g. *batch n"),
                130,
                template('Any, if left empty. "" is 0-d.'),
            ),
            "range": text_field(
                domain.get("range", ""),
                template("e.g. 0, 1"),
                100,
                template("Everything, if left empty"),
            ),
            "dtype": text_field(
                domain.get("dtype", ""),
                template("e.g. int64"),
                90,
                template("As int64 for an index"),
            ),
        }
        self._rank = small_label("")
        self.hint.children = (
            small_label(template("Only tensors of this rank are tried:")),
            self._rank,
        )
        self.optional = checkbox(optional, template("optional"), _OPTIONAL)
        self.grad = checkbox(grad, template("has gradient"), _GRADIENT)
        self.needed = checkbox(needed, template("backward reads it"), _NEEDED)
        self.fields = [
            self.type,
            self.name,
            *self.domain.values(),
            self.aliases,
            self.optional,
            self.grad,
            self.needed,
        ]

    def show_rank(self, shape: Sequence[Dim] | None) -> None:
        """Say so if the shape fixes the rank, since a word such as `matrix` is one dimension."""
        is_fixed = shape is not None and not any(dim.variadic for dim in shape)
        self._rank.text = str(len(shape or ())) if is_fixed else ""
        self.hint.layout.display = None if is_fixed else "none"


class AttributeRow(ArgRow):
    HEADINGS: ClassVar = {
        template("type"): 120,
        template("name"): 120,
        template("default"): 120,
        template("values to try"): 160,
        template("or a range"): 110,
        template("or every axis of"): 100,
        template("torch's name"): 90,
    }

    def __init__(self, arg: Arg, domain: dict[str, str]) -> None:
        super().__init__(arg, [name for name, each in TYPES.items() if each.kind != "tensor"])
        self.domain = {
            "choices": text_field(domain.get("choices", ""), template("0.5, 2"), 160),
            "range": text_field(domain.get("range", ""), template("low, high"), 110),
            "axis_of": text_field(domain.get("axis_of", ""), template("an input"), 100),
        }
        self.fields = [self.type, self.name, self.default, *self.domain.values(), self.aliases]


class OutputRow(FormRow):
    HEADINGS: ClassVar = {
        template("type"): 120,
        template("name"): 120,
        template("list's length"): 130,
        template("in place of"): 100,
        template("a view of"): 90,
    }

    def __init__(self, output: Output, draft: Draft) -> None:
        super().__init__(output.name)
        self._output, name = output, output.name

        def aliased(aliases: str) -> str:
            return next((each.input for each in parse_aliases(aliases) if each.output == name), "")

        self.type = dropdown(
            ["Tensor", "Tensor[]"], "Tensor[]" if output.is_list else "Tensor", 120
        )
        self.size = text_field(
            output.size or "", template("num, or x.size()"), 130, template("A C++ expression")
        )
        self.inplace = text_field(
            aliased(draft.inplace), template("an input"), 100, template("Adds the variant op_")
        )
        self.view = text_field(
            aliased(draft.view), template("an input"), 90, template("It shares that one's memory")
        )
        self.optional = checkbox(name in draft.optional, template("optional"), _OPTIONAL)
        self.grad = checkbox(name not in draft.no_gradient, template("has gradient"), _GRADIENT)
        self.needed = checkbox(
            name in (draft.backward_needs or ()), template("backward reads it"), _NEEDED
        )
        self.intermediate = checkbox(
            name in draft.intermediate,
            template("intermediate"),
            template("Kept for backward alone"),
        )
        self.fields = [self.type, self.name, self.size, self.inplace, self.view]
        self.fields += [self.optional, self.grad, self.needed, self.intermediate]

    @property
    def declaration(self) -> str:
        is_list = self.type.value == "Tensor[]"
        # An output that op.yaml leaves unnamed stays so. An empty name must not pass for that.
        name = self._output.given_name if self.label == self._output.name else self.label or "?"
        return str(Output(is_list, name, self.size.value.strip() if is_list else None))

    def alias(self, field: Any) -> list[Alias]:
        """Return the alias that the field `inplace` or `view` gives, if it is filled in."""
        name = field.value.strip()
        return [Alias(name, self.label)] if name else []


AnyRow = TypeVar("AnyRow", bound=FormRow)


class RowTable(Generic[AnyRow]):
    """A table of rows that the user can add, move and remove."""

    def __init__(
        self,
        kind: type[AnyRow],
        add_label: str,
        blank: Callable[[], AnyRow],
        on_change: Callable[[], None],
    ) -> None:
        self.rows: list[AnyRow] = []
        self.message = FieldError()
        self._widths = list(kind.HEADINGS.values())
        self._on_change = on_change
        self._views: dict[AnyRow, Any] = {}
        self._list = widgets.VBox()
        self.add_button = widgets.Button(description=add_label, icon="plus")
        self.add_button.on_click(lambda _: self.add(blank()))
        headings = self._line([small_label(text) for text in kind.HEADINGS], [])
        self.view = widgets.VBox([headings, self._list, self.message, self.add_button])

    def add(self, row: AnyRow) -> None:
        row.up.on_click(lambda _: self.move(row, -1))
        row.down.on_click(lambda _: self.move(row, 1))
        row.remove.on_click(lambda _: self.remove(row))
        for field in row.fields:
            field.observe(lambda _: self._on_change(), "value")
        boxes = [field for field in row.fields if isinstance(field, widgets.Checkbox)]
        fields = [field for field in row.fields if field not in boxes]
        # The boxes have labels of their own, so on a narrow page they can move to the next line.
        wrapping = {"flex_flow": "row wrap"}
        parts = [
            self._line(fields, [row.up, row.down, row.remove]),
            widgets.HBox(boxes, layout=wrapping),
        ]
        self._views[row] = widgets.VBox(
            [widgets.HBox(parts, layout=wrapping), row.hint, row.message]
        )
        self._show([*self.rows, row])

    def move(self, row: AnyRow, step: int) -> None:
        rows = [each for each in self.rows if each is not row]
        rows.insert(max(self.rows.index(row) + step, 0), row)
        self._show(rows)

    def remove(self, row: AnyRow) -> None:
        self._show([each for each in self.rows if each is not row])

    def replace_all(self, rows: Sequence[AnyRow]) -> None:
        self._show([])
        for row in rows:
            self.add(row)

    def _line(self, cells: Sequence[Any], buttons: Sequence[Any]) -> Any:
        # A button has a margin of 2 px on each side.
        return columns([*cells, widgets.HBox(buttons)], self._widths, 3 * (_BUTTON_WIDTH + 4))

    def _show(self, rows: list[AnyRow]) -> None:
        self.rows, self._views = rows, {row: self._views[row] for row in rows}
        self._list.children = tuple(self._views.values())
        for row in rows:
            row.up.disabled, row.down.disabled = row is rows[0], row is rows[-1]
        self._on_change()
