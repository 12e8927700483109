"""What the forms share: a menu of languages, and a summary for when their kernel is gone."""

from typing import Any

import ipywidgets as widgets
from IPython.display import display

from opkit.base.messages import template
from opkit_widgets.language import LanguageMenu

_KERNEL_IS_GONE = template("This form has no live kernel. To use it, run this cell again.")
_RAW_FORM: dict[str, Any] = {"raw": True, "metadata": {"opkit": "form"}}


class BaseForm(widgets.VBox):  # type: ignore[misc]
    """A form whose `repr` is saved with the notebook, and is shown in its place without a kernel.

    The kit's JupyterLab extension makes that switch. It knows a form by its output's metadata.
    """

    _language: LanguageMenu
    _displays: tuple[Any, ...] = ()

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        summary = f"{self._language.translated(_KERNEL_IS_GONE)}\n\n{self!r}"
        return {**super()._repr_mimebundle_(**options), "text/plain": summary}

    def _ipython_display_(self) -> None:
        self._displays += (display(self._repr_mimebundle_(), display_id=True, **_RAW_FORM),)

    def _update_summary(self) -> None:
        for handle in filter(None, self._displays):
            handle.update(self._repr_mimebundle_(), **_RAW_FORM)
