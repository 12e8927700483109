"""Showing a form's labels and help in another language.

A form is written in English and translated where it stands, so a switch keeps what has been typed.
The labels are in zh.toml. Errors are messages, and follow OPKIT_LANGUAGE and not the menu.
"""

import os
import tomllib
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from typing import Any

import ipywidgets as widgets
from markupsafe import escape

from opkit import OpkitError
from opkit.base.messages import Message, listed

LANGUAGES = ("en", "zh")

_TRAITS = ("description", "placeholder", "tooltip", "text")
_SETTINGS = ("OPKIT_LANGUAGE", "LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG")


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
    """The menu that translates a form. It starts at OPKIT_LANGUAGE, or else the locale's."""

    def __init__(self, form: Any, language: str | None) -> None:
        if language is None:
            setting = next(filter(None, map(os.environ.get, _SETTINGS)), "")
            language = next((each for each in LANGUAGES if setting.lower().startswith(each)), "en")
        if language not in LANGUAGES:
            raise OpkitError(
                Message(
                    "language must be one of {choices}, not {given!r}.",
                    choices=listed(LANGUAGES),
                    given=language,
                )
            )
        options = [(_catalogue(each).get("English", "English"), each) for each in LANGUAGES]
        layout = {"width": "90px", "flex": "none", "margin": "2px 2px 2px auto"}
        super().__init__(options=options, value=language, layout=layout)
        self._form = form
        self.observe(lambda _: self.translate(), "value")

    def translate(self) -> None:
        """Put the form's labels into the chosen language. Call it again when it has new ones."""
        for widget, trait in labels_of(self._form):
            shown = getattr(widget, trait)
            english = _english().get(shown, shown)
            setattr(widget, trait, self.translated(english))

    def translated(self, english: str) -> str:
        return _catalogue(self.value).get(english, english)


def labels_of(widget: Any) -> Iterator[tuple[Any, str]]:
    """Yield each widget in this one, with each of its traits that holds words."""
    yield from ((widget, trait) for trait in _TRAITS if getattr(widget, trait, None))
    for child in getattr(widget, "children", ()):
        yield from labels_of(child)


@cache
def _catalogue(language: str) -> dict[str, str]:
    file = files("opkit_widgets") / f"{language}.toml"
    return {} if language == "en" else tomllib.loads(file.read_text(encoding="utf-8"))


@cache
def _english() -> dict[str, str]:
    return {own: english for each in LANGUAGES for english, own in _catalogue(each).items()}
