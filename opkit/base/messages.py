"""Sentences for the user: made as data, and put into the reader's language when they are shown.

Each sentence is one whole template with named values:

    Message("{path} has no {name}. Write it there.", path=path, name=name)

A translator sees the whole template, and may put its values in any order. So a sentence is never
glued together from fragments. Where the wording depends on a condition, write one template for
each case, and where it depends on a count, use `plural`. Whole messages can be put side by side
with `lines`, `sentences` and `listed`, and one can be a value of another.

A `Message` is a `str` that holds its English text, which is what JSON, JUnit and the fields of a
report give. A view calls `translate` as it shows one. Any operation of `str`, and any f-string,
gives plain English that can no longer be translated. No code reads a message: whatever it has to
know travels beside the message, as a value of its own.

The translations are in locale/, which `make messages` keeps in step with the source.
"""

import functools
import gettext
import numbers
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

LANGUAGES = {"en": "English", "zh": "中文"}
"""The languages that the kit speaks, each with its own name for itself."""

DOMAIN = "opkit"
CATALOGUES = Path(__file__).parent / "locale"
_ENGLISH = gettext.NullTranslations()
_CHINESE = "[\u3000-\u9fff\uff00-\uff60]"
_SETTINGS = ("OPKIT_LANGUAGE", "LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG")
"""The first of these that is set gives the language."""


@dataclass(frozen=True)
class _Template:
    text: str
    values: Mapping[str, object]

    def render(self, catalogue: gettext.NullTranslations) -> str:
        values = {name: _rendered(value, catalogue) for name, value in self.values.items()}
        text = self.look_up(catalogue)
        if catalogue is not _ENGLISH:
            for name, value in values.items():
                if isinstance(self.values[name], Message):
                    text = _without_spaces_around(text, f"{{{name}}}", str(value))
        return text.format_map(values)

    def look_up(self, catalogue: gettext.NullTranslations) -> str:
        return catalogue.gettext(self.text)


@dataclass(frozen=True)
class _PluralTemplate(_Template):
    plural_text: str
    count: int

    def look_up(self, catalogue: gettext.NullTranslations) -> str:
        return catalogue.ngettext(self.text, self.plural_text, self.count)


@dataclass(frozen=True)
class _Series:
    separator: str
    parts: tuple[str, ...]

    def render(self, catalogue: gettext.NullTranslations) -> str:
        parts = [str(_rendered(part, catalogue)) for part in self.parts]
        separator = self.separator
        if isinstance(separator, Message) or separator in _PUNCTUATION:
            separator = catalogue.gettext(separator)
        return str(separator).join(parts)


@dataclass(frozen=True)
class _FirstLine:
    whole: str

    def render(self, catalogue: gettext.NullTranslations) -> str:
        return str(_rendered(self.whole, catalogue)).partition("\n")[0]


@dataclass(frozen=True)
class _Restored:
    texts: Mapping[str, str]

    def render(self, catalogue: gettext.NullTranslations) -> str:
        return self.texts.get(catalogue.info().get("language", "en"), self.texts["en"])


_Form = _Template | _Series | _FirstLine | _Restored


class Message(str):
    """A template with its values. The template is a literal, in the syntax of `str.format`."""

    _form: _Form

    def __new__(cls, text: str, /, **values: object) -> "Message":
        return _message_of_form(_Template(text, _snapshots(text, values)))

    def __reduce__(self) -> tuple[Any, ...]:
        return _message_of_form, (self._form,)


def template(text: str) -> str:
    """Mark a template that is kept in a constant or a table, for `Message` to be given later."""
    return text


_PUNCTUATION = (template(": "), template("; "))
"""The separators of `joined` that another language writes in its own way."""


def plural(one: str, several: str, count: int, /, **values: object) -> Message:
    """Return the message whose wording suits `count`, which both templates may use as {count}."""
    values = _snapshots(one + several, {"count": count, **values})
    return _message_of_form(_PluralTemplate(one, values, several, count))


def joined(separator: str, parts: Iterable[str]) -> Message:
    """Return whole messages or plain texts, with a separator between them."""
    return _message_of_form(_Series(separator, tuple(parts)))


def lines(*parts: str) -> Message:
    """Return the parts one below the other. An empty part is left out."""
    return joined("\n", filter(None, parts))


def sentences(*parts: str) -> Message:
    """Return whole sentences one after the other. An empty part is left out."""
    return joined(" ", filter(None, parts))


def listed(items: Iterable[str]) -> Message:
    """Return names or phrases with commas between them."""
    return joined(Message(", "), items)


def first_line(text: str) -> Message:
    """Return the first line of a message, in whichever language it comes to be shown."""
    return _message_of_form(_FirstLine(text))


def in_each_language(message: Message) -> dict[str, str]:
    """Return a message as plain data for a file, from which `restored` makes it again."""
    return {code: str(_rendered(message, catalogue(code))) for code in LANGUAGES}


def restored(texts: Mapping[str, str]) -> Message:
    return _message_of_form(_Restored(texts))


def message_of(error: BaseException) -> str:
    """Return what an exception says. Unlike `str`, this keeps a message translatable."""
    if len(error.args) == 1 and isinstance(error.args[0], Message):
        return error.args[0]
    return str(error)


def translate(text: str) -> str:
    """Return a message in the reader's language. Plain text comes back as it is."""
    return str(_rendered(text, catalogue()))


def language() -> str:
    """Return the code of the reader's language, such as "zh" for the locale zh_CN.UTF-8."""
    setting = next(filter(None, map(os.environ.get, _SETTINGS)), "en")
    return re.split("[^a-z]", setting.lower())[0]


def choose_language(code: str) -> None:
    """Make this the reader's language, in this process and in the commands that it runs."""
    os.environ[_SETTINGS[0]] = code


def catalogue(code: str = "") -> gettext.NullTranslations:
    """Return the translations for a language, by default the reader's. The rest stays English."""
    return _catalogue_for(code or language(), CATALOGUES)


@functools.cache
def _catalogue_for(language: str, folder: Path) -> gettext.NullTranslations:
    return gettext.translation(DOMAIN, folder, [language], fallback=True)


def _message_of_form(form: _Form) -> Message:
    message = str.__new__(Message, form.render(_ENGLISH))
    message._form = form
    return message


def _rendered(value: object, catalogue: gettext.NullTranslations) -> object:
    if isinstance(value, Message) and catalogue is not _ENGLISH:
        return value._form.render(catalogue)
    return value


def _without_spaces_around(text: str, field: str, value: str) -> str:
    """Chinese puts a space beside a Latin name, and none beside a value that is Chinese itself."""
    if re.match(_CHINESE, value[:1]):
        text = re.sub(f"(?<={_CHINESE}) (?={re.escape(field)})", "", text)
    if re.match(_CHINESE, value[-1:]):
        text = re.sub(f"(?<={re.escape(field)}) (?={_CHINESE})", "", text)
    return text


class _Shown(str):
    """How an object looked when a message was made of it."""

    representation = ""

    def __repr__(self) -> str:
        return self.representation


def _snapshots(text: str, values: Mapping[str, object]) -> dict[str, object]:
    """Replace each object by its text, so that a message cannot change and can be pickled."""
    kept: dict[str, object] = {}
    for name, value in values.items():
        if type(value) in (str, Message) or isinstance(value, numbers.Number):
            kept[name] = value
        elif isinstance(value, BaseException):
            kept[name] = message_of(value)
        else:
            kept[name] = shown = _Shown(value)
            if f"{{{name}!r" in text:
                shown.representation = repr(value)
    return kept
