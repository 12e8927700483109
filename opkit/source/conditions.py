"""The branches of #ifdef and its kin, as far as they can be told without a preprocessor."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from opkit.source.cpp import code_of
from opkit.source.spans import Span, blanked

_DIRECTIVE = re.compile(r"^[ \t]*#[ \t]*(if\w*|el\w+|endif)((?:\\\r?\n|.)*)", re.MULTILINE)
_ANY_DEFINED = re.compile(r"(?:\s*(?:\|\|)?\s*defined\s*\(?\s*\w+\s*\)?)+\s*|\s*\w+\s*")
_NEVER_DEFINED = re.compile(r"0|PADDLE_WITH_(?!CUDA\b)\w+|_WIN32|_MSC_VER|__HIP\w*")


@dataclass(frozen=True)
class Branch:
    span: Span
    macros: tuple[str, ...]
    """Those that its #if asks about. There are none if the condition is of another form."""
    needs_one: bool
    """Whether it is compiled only if one of them is defined, as against only if none is."""


def branches_of(text: str) -> Iterator[Branch]:
    opened: list[Branch] = []
    # For each open #if, whether its first branch needs a macro. Every later one needs the opposite.
    firsts: list[bool] = []
    for match in _DIRECTIVE.finditer(code_of(text)):
        directive, condition = match[1], match[2].strip()
        if directive.startswith("if"):
            is_negated = directive == "ifndef" or bool(re.fullmatch(r"![\w\s()]+", condition))
            positive = condition.removeprefix("!") if is_negated else condition
            words = re.findall(r"\w+", positive) if _ANY_DEFINED.fullmatch(positive) else []
            macros = tuple(word for word in words if word != "defined")
            opened.append(Branch((match.end(), match.end()), macros, not is_negated))
            firsts.append(not is_negated)
        elif opened:
            ended = opened.pop()
            yield replace(ended, span=(ended.span[0], match.start()))
            if directive == "endif":
                firsts.pop()
            else:
                opened.append(Branch((match.end(), match.end()), ended.macros, not firsts[-1]))


def words_in_conditions(text: str) -> set[str]:
    """Return the words of every #if and its kin, which include the macros that they test."""
    conditions = [match[2] for match in _DIRECTIVE.finditer(code_of(text))]
    return set(re.findall(r"\w+", " ".join(conditions)))


def without_other_hardware(text: str) -> str:
    """Return the text with all blank that only a build for other devices or systems compiles."""
    for branch in branches_of(text):
        macros = branch.macros
        if branch.needs_one and macros and all(map(_NEVER_DEFINED.fullmatch, macros)):
            start, end = branch.span
            text = text[:start] + blanked(text[start:end]) + text[end:]
    return text
