"""Pairing the brackets of C++ that may not compile.

A parser has to guess its way past a missing bracket, and a wrong guess puts the end of a function
in the wrong place. This module only counts, so its answer is exact or else an error with a line.
Its functions take what `cpp_source.code_of` gives, in which comments and strings are blank.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

_OPENERS = {")": "(", "]": "[", "}": "{"}
_TOKEN = re.compile(
    r"^[ \t]*#[ \t]*(?P<directive>\w*)(?P<rest>(?:\\\r?\n|(?!/\*).)*)|/\*|[()\[\]{}]", re.MULTILINE
)


class Unbalanced(ValueError):
    """Something at `offset` is opened and never closed, or is closed and was never opened."""

    def __init__(self, offset: int, token: str, *, is_opener: bool) -> None:
        if is_opener:
            super().__init__(f"the {token} on this line is never closed")
        else:
            super().__init__(f"the {token} on this line has nothing to close")
        self.offset = offset


@dataclass
class _Conditional:
    offset: int
    is_read: bool
    """Whether the brackets of the present branch are counted."""
    is_settled: bool
    """Whether the branch to count has been met."""


def pair_brackets(code: str, *, take_else: bool = False) -> dict[int, int]:
    """Return the offset of each closing bracket, by that of its opening one.

    Each branch of an #if may open the same block in its own way, so only one branch is counted:
    the first that is not `#if 0`, or with `take_else` the #else alone. Raises `Unbalanced`.
    """
    pairs: dict[int, int] = {}
    opened: list[int] = []
    for offset in _counted_brackets(code, take_else):
        bracket = code[offset]
        if bracket not in _OPENERS:
            opened.append(offset)
        elif opened and code[opened[-1]] == _OPENERS[bracket]:
            pairs[opened.pop()] = offset
        elif opened and (bracket == "}" or any(code[each] == _OPENERS[bracket] for each in opened)):
            raise _never_closed(code, pairs, opened[-1])
        else:
            raise _never_opened(code, pairs, offset)
    if opened:
        raise _never_closed(code, pairs, opened[-1])
    return pairs


def has_unpaired_macro(code: str) -> bool:
    """Return whether a macro opens or closes a bracket, so that counting them proves nothing."""
    macros = (token["rest"] for token in _TOKEN.finditer(code) if token["directive"] == "define")
    return any(
        macro.count(opener) != macro.count(closer)
        for macro in macros
        for closer, opener in _OPENERS.items()
    )


def _counted_brackets(code: str, take_else: bool) -> Iterator[int]:
    conditionals: list[_Conditional] = []
    for token in _TOKEN.finditer(code):
        directive = token["directive"]
        if token[0] == "/*":
            raise Unbalanced(token.start(), "/*", is_opener=True)
        if directive is None:
            if all(each.is_read for each in conditionals):
                yield token.start()
            continue
        is_candidate = not take_else and token["rest"].strip() not in ("0", "false")
        if directive in ("if", "ifdef", "ifndef"):
            conditionals.append(_Conditional(token.start(), is_candidate, is_candidate))
        elif directive in ("elif", "else", "endif") and not conditionals:
            raise Unbalanced(token.start(), f"#{directive}", is_opener=False)
        elif directive == "endif":
            conditionals.pop()
        elif directive in ("elif", "else"):
            last = conditionals[-1]
            last.is_read = not last.is_settled and (is_candidate or directive == "else")
            last.is_settled = last.is_settled or last.is_read
    if conditionals:
        raise Unbalanced(conditionals[-1].offset, "#if", is_opener=True)


# Counting alone blames the wrong brace. If an inner loop lacks its }, the inner { takes the outer
# loop's }, and it is the outer { that is left over. The indentation shows what was meant: the
# first pair whose } does not stand under its own statement is where the count went wrong.


def _never_closed(code: str, pairs: dict[int, int], left_over: int) -> Unbalanced:
    for start, _, shift in _misaligned_braces(code, pairs):
        if code[left_over] == "{" and shift < 0 and start > left_over:
            return Unbalanced(start, "{", is_opener=True)
    return Unbalanced(left_over, code[left_over], is_opener=True)


def _never_opened(code: str, pairs: dict[int, int], left_over: int) -> Unbalanced:
    for _, end, shift in _misaligned_braces(code, pairs):
        if code[left_over] == "}" and shift > 0:
            return Unbalanced(end, "}", is_opener=False)
    return Unbalanced(left_over, code[left_over], is_opener=False)


def _misaligned_braces(code: str, pairs: dict[int, int]) -> Iterator[tuple[int, int, int]]:
    """Yield both offsets of each such pair, and how far the } is to the right of its statement."""
    starts = {end: start for start, end in pairs.items()}
    for start, end in pairs.items():
        if code[start] != "{" or _line_before(code, end).strip():
            continue
        # In `for (...) {` the statement begins on the line of the (, which may be an earlier one.
        statement = starts.get(len(code[:start].rstrip()) - 1, start)
        head = _line_before(code, statement)
        if shift := len(_line_before(code, end)) - (len(head) - len(head.lstrip())):
            yield start, end, shift


def _line_before(code: str, offset: int) -> str:
    return code[code.rfind("\n", 0, offset) + 1 : offset]
