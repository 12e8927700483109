"""The pieces that the forms are made of."""

from collections.abc import Sequence
from typing import Any

import ipywidgets as widgets
from markupsafe import escape

from opkit.base.messages import translate
from opkit_widgets.language import TranslatedLabel

_ERROR_STYLE = "color:var(--jp-error-color1,#d32f2f);line-height:1.4"
_CODE_STYLE = (
    "margin:0;padding:8px;line-height:1.35;font-size:12px;white-space:pre-wrap;word-break:normal;"
    "color:var(--jp-content-font-color1);background:rgba(128,128,128,.1)"
)
_BOLD = "font-weight:bold"


class FieldError(widgets.HTML):  # type: ignore[misc]
    """An error beside a field. It takes no room while there is none."""

    def __init__(self) -> None:
        super().__init__()
        self.show("")

    def show(self, text: str) -> None:
        """Show a message, or nothing if it is empty."""
        alert = f'<div role="alert" style="{_ERROR_STYLE}">{escape(translate(text))}</div>'
        self.value = alert if text else ""
        self.layout.display = None if text else "none"


def _shrinking(width: int) -> dict[str, str]:
    """Return the layout of a field that is narrower than `width` only on a narrow page."""
    return {"width": f"{width}px", "flex": "0 1 auto", "min_width": "0"}


def text_field(value: str, placeholder: str, width: int, tooltip: str = "") -> Any:
    return widgets.Text(value, placeholder=placeholder, tooltip=tooltip, layout=_shrinking(width))


def columns(cells: Sequence[Any], widths: Sequence[int], end_width: int) -> Any:
    """Lay out a line of a table, whose last cell has a fixed width.

    The line never wraps. On a narrow page its columns shrink in proportion, and so do those of
    every other line with these widths, which keeps each field under its heading.
    """
    for cell in cells:
        cell.layout.width = "auto"
    tracks = [f"minmax(0, {width}fr)" for width in widths] + [f"{end_width}px"]
    layout = {
        "grid_template_columns": " ".join(tracks),
        "width": f"{sum(widths) + end_width}px",
        "max_width": "100%",
        "align_items": "flex-end",
    }
    return widgets.GridBox(cells, layout=layout)


def small_label(text: str) -> TranslatedLabel:
    return TranslatedLabel(text, "font-size:11px;opacity:.7;line-height:1.2;padding-left:2px")


def checkbox(value: bool, label: str, tooltip: str = "") -> Any:
    layout = {"width": "auto", "margin": "2px 10px 2px 4px"}
    return widgets.Checkbox(value, description=label, tooltip=tooltip, indent=False, layout=layout)


def dropdown(options: Sequence[Any], value: Any, width: int) -> Any:
    return widgets.Dropdown(options=options, value=value, layout=_shrinking(width))


def section(title: str, *children: Any) -> Any:
    heading = TranslatedLabel(title, _BOLD, layout={"width": "80px", "flex": "none"})
    body = widgets.VBox(children, layout={"flex": "1", "min_width": "0"})
    return widgets.HBox([heading, body], layout={"margin": "0 0 6px 0"})


def pane(title: str, content: Any) -> Any:
    layout = {"flex": "1 1 420px", "min_width": "0"}
    return widgets.VBox([TranslatedLabel(title, _BOLD), content], layout=layout)


def code(text: str) -> str:
    return f'<pre style="{_CODE_STYLE}">{escape(text)}</pre>'
