"""The menu of languages, and the labels of a form that follow it.

A form is written in English and translated where it stands, so a switch keeps what has been typed.
The choice holds for the whole kernel: its other forms, its reports and its errors.
"""

import weakref
from collections.abc import Iterator
from typing import Any

import ipywidgets as widgets
from markupsafe import escape

from opkit import OpkitError
from opkit.base import messages
from opkit.base.messages import LANGUAGES, Message, listed

_TRAITS = ("description", "placeholder", "tooltip", "text")
_menus: "weakref.WeakSet[LanguageMenu]" = weakref.WeakSet()


class TranslatedLabel(widgets.HTML):  # type: ignore[misc]
    """A label that is translated. Its text is shown as it is, never as HTML."""

    def __init__(self, text: str = "", css: str = "", **options: Any) -> None:
        super().__init__(**options)
        self._css = css
        self.text = text

    @property
    def text(self) -> str:
        return self._text

    @text.setter
    def text(self, text: str) -> None:
        self._text = text
        self.value = f'<div style="{self._css}">{escape(text)}</div>' if text else ""


class LanguageMenu(widgets.Dropdown):  # type: ignore[misc]
    """The menu that translates a form. It starts at the kernel's language, unless given one."""

    def __init__(self, form: Any, language: str | None) -> None:
        if language is not None and language not in LANGUAGES:
            raise OpkitError(
                Message(
                    "language must be one of {choices}, not {given!r}.",
                    choices=listed(LANGUAGES),
                    given=language,
                )
            )
        if language is not None:
            _choose(language)
        options = [(name, code) for code, name in LANGUAGES.items()]
        current = messages.language() if messages.language() in LANGUAGES else "en"
        layout = {"width": "90px", "flex": "none", "margin": "2px 2px 2px auto"}
        super().__init__(options=options, value=current, layout=layout)
        self._form = form
        self.observe(self._on_choice, "value")
        _menus.add(self)

    def translate(self) -> None:
        """Put the form's labels into the chosen language. Call it again when it has new ones."""
        for widget, trait in labels_of(self._form):
            # Each widget remembers the English of the last text that was put into it here.
            originals = vars(widget).setdefault("_english", {})
            shown = getattr(widget, trait)
            english = originals.get((trait, shown), shown)
            translated = self.translated(english)
            originals[trait, translated] = english
            setattr(widget, trait, translated)

    def translated(self, english: str) -> str:
        return messages.catalogue().gettext(english)

    def _on_choice(self, change: Any) -> None:
        _choose(change["new"])
        self.translate()


def _choose(language: str) -> None:
    messages.choose_language(language)
    for menu in list(_menus):
        menu.value = language


def labels_of(widget: Any) -> Iterator[tuple[Any, str]]:
    """Yield each widget in this one, with each of its traits that holds words."""
    yield from ((widget, trait) for trait in _TRAITS if getattr(widget, trait, None))
    for child in getattr(widget, "children", ()):
        yield from labels_of(child)
