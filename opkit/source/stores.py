"""Finding the statements that write a kernel's output, by reading its source.

The output is followed through the pointers that are taken from it, and into the functions that are
handed one. This points a reader at a line, and no verdict rests on it.
"""

import re
from collections.abc import Iterator, Mapping

from opkit.source.cpp import Function, code_of, find_functions
from opkit.source.spans import line_at

_MOST_CALLS_DEEP = 4
_LAUNCH = re.compile(r"<<<.*?>>>|\b__(?:global|device|host|forceinline|restrict)__\b", re.DOTALL)
_ASSIGNMENT = re.compile(r"(.*?)(?<![=!<>])=(?!=)(.*)", re.DOTALL)
_POINTER = re.compile(r"(?:\w[\w:<>\s]*[*&]>?\s*|\bauto\s+)(?:const\s+)?(\w+)\s*$")
_BARE = re.compile(r"(\w+)\s*")
_CALL = re.compile(r"([\w:]+)\s*(?:<[^()]*>)?\s*\((.*)\)\s*$", re.DOTALL)
_WRITES_NOTHING = re.compile(r"\b(?:Alloc|Resize|PADDLE_\w+|VLOG)\b")


def find_stores(texts: Mapping[str, str], function: str, output: str) -> list[tuple[str, int]]:
    """Files and lines. `output` is the name of one of the parameters of `function`."""
    codes = {name: _LAUNCH.sub(_blank, code_of(text)) for name, text in texts.items()}
    defined = [(name, f) for name in codes for f in find_functions(codes[name]) if f.body_span]

    def within(file: str, found: Function, name: str, depth: int) -> Iterator[tuple[str, int]]:
        names = [name]
        for offset, statement in _statements(codes[file], found):
            mention = re.compile(rf"\b(?:{'|'.join(names)})\b(?!\s*->\s*(?:numel|dims|dtype)\b)")
            place = file, line_at(codes[file], offset)
            if assignment := _ASSIGNMENT.match(statement):
                pointer = _POINTER.search(assignment[1]) or _BARE.fullmatch(assignment[1])
                if pointer and "[" not in assignment[1]:
                    is_taken = mention.search(re.sub(r"\w+\s*\[.*\]", "", assignment[2]))
                    names += [pointer[1]] * bool(is_taken)
                elif mention.search(assignment[1]):
                    yield place
            elif (call := _CALL.search(statement)) and not _WRITES_NOTHING.search(call[1]):
                handed = [i for i, each in enumerate(_arguments(call[2])) if mention.search(each)]
                inner = [
                    store
                    for other, callee in defined
                    if callee.name == call[1].rpartition("::")[2] and depth < _MOST_CALLS_DEEP
                    for index in handed
                    for parameter in callee.parameters[index : index + 1]
                    if parameter.name
                    for store in within(other, callee, parameter.name, depth + 1)
                ]
                yield from inner or [place] * bool(handed)

    starts = [(file, found) for file, found in defined if found.name == function]
    return list(dict.fromkeys(each for start in starts for each in within(*start, output, 0)))


def _blank(match: re.Match[str]) -> str:
    return re.sub(r"[^\n]", " ", match[0])


def _statements(code: str, function: Function) -> Iterator[tuple[int, str]]:
    """Each with its offset, and without any `if (...)` or `for (...)` before it."""
    assert function.body_span
    start, end = function.body_span
    nested = r"\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"
    body = re.sub(rf"\b(?:(?:if|for|while)\s*{nested}|else\b)", _blank, code[start:end])
    body = re.sub(r"(?m)^\s*#.*|\[[&=\w, ]*\]\s*\([^()]*\)\s*\{\s*return[^{}]*\}", _blank, body)
    for _ in range(2):  # Braces with no statement in them are a value.
        body = re.sub(r"\{([^;{}]*)\}", r"(\1)", body)
    for match in re.finditer(r"[^;{}\s][^;{}]*(?=;)", body):
        yield start + match.start(), match[0]


def _arguments(text: str) -> list[str]:
    outline, count = text, 1
    while count:
        outline, count = re.subn(r"\([^()]*\)|\[[^\[\]]*\]|\{[^{}]*\}", _blank, outline)
    return [text[slice(*match.span())] for match in re.finditer(r"[^,]+", outline)]
