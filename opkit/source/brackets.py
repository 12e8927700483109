"""Pairing the brackets of C++ that may not compile.

A parser has to guess its way past a missing bracket, and a wrong guess puts the end of a function
in the wrong place. This module only counts, so its answer is exact or else an error with a line.
Its functions take what `cpp.code_of` gives, in which comments and strings are blank.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from opkit.base.messages import Message
from opkit.source.spans import blanked

_OPENERS = {")": "(", "]": "[", "}": "{"}
"""The opening bracket for each closing one."""
_CLOSERS = {opener: closer for closer, opener in _OPENERS.items()}
_TOKEN = re.compile(
    r"^[ \t]*#[ \t]*(?P<directive>\w*)(?P<rest>(?:\\\r?\n|(?!/\*).)*)|/\*|[()\[\]{}]", re.MULTILINE
)
_BRACE = re.compile("[{}]")
_BRACKET_OR_SEMICOLON = re.compile(r"^[ \t]*#[ \t]*(if|el|endif)|[()\[\]{};]", re.MULTILINE)


class Unbalanced(ValueError):
    """Something at `offset` is opened and never closed, or is closed and was never opened."""

    def __init__(self, offset: int, token: str, *, is_opener: bool) -> None:
        if is_opener:
            super().__init__(Message("the {token} on this line is never closed", token=token))
        else:
            super().__init__(Message("the {token} on this line has nothing to close", token=token))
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


def end_of_block(code: str, opening: int) -> int | None:
    """Return the offset just past the brace that closes this one, or None if none does.

    Only braces are counted, so a block is found even if a parenthesis is missing inside it.
    """
    depth = 0
    for brace in _BRACE.finditer(code, opening):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return brace.end()
    return None


def closing_bracket(code: str, opening: int) -> int | None:
    """Return the offset of the bracket that closes the one at `opening`, or None if none does.

    Unlike `pair_brackets`, this works inside a macro, and in a file that has a slip elsewhere.
    """
    return first_outside_brackets(code, opening, _CLOSERS[code[opening]])


def first_outside_brackets(code: str, start: int, wanted: str) -> int | None:
    """Return the offset of the first of `wanted` that no bracket opened from `start` on holds.

    `wanted` has brackets or a semicolon. The search ends with the block that `start` lies in.
    """
    depth = 0
    for offset in _in_first_branches(code, start):
        token = code[offset]
        if token in _OPENERS:
            depth -= 1
        if depth < 0:
            break
        if depth == 0 and token in wanted:
            return offset
        if token in _CLOSERS:
            depth += 1
    return None


def _in_first_branches(code: str, start: int) -> Iterator[int]:
    """Yield the offsets of brackets and semicolons, less those under an #else or an #elif."""
    skipped_depth = 0
    for match in _BRACKET_OR_SEMICOLON.finditer(code, start):
        directive = match[1]
        if not skipped_depth:
            if directive is None:
                yield match.start()
            elif directive == "el":
                skipped_depth = 1
        elif directive == "if":
            skipped_depth += 1
        elif directive == "endif":
            skipped_depth -= 1


def without_nested(code: str, brackets: str) -> str:
    """Return code with each pair of these brackets, such as "()[]", and all within it blank."""
    pairs = zip(brackets[::2], brackets[1::2], strict=True)
    escaped = [(re.escape(opener), re.escape(closer)) for opener, closer in pairs]
    innermost = re.compile("|".join(f"{a}[^{a}{b}]*{b}" for a, b in escaped))
    count = 1
    while count:
        code, count = innermost.subn(lambda match: blanked(match[0]), code)
    return code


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
        indentation = len(head) - len(head.lstrip())
        if shift := len(_line_before(code, end)) - indentation:
            yield start, end, shift


def _line_before(code: str, offset: int) -> str:
    return code[code.rfind("\n", 0, offset) + 1 : offset]
