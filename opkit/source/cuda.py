"""CUDA's own syntax, rewritten as C++ for the emulator. Every line keeps its number.

The text is not parsed, for much of it stands in macros and between #ifs, where a parser loses its
way. native/emulator/include/opkit/cuda/kernel.h declares what the results call.
"""

import re
from collections.abc import Iterator

from opkit.source.cpp import code_of
from opkit.source.spans import Edit, line_at, splice

CUDA_SYNTAX = re.compile(r'<<<|__global__|__shared__|__device__|"trap;"')
"""A file without any of these is C++ as it stands."""

_EMULATOR = "::opkit::emulator"
_CLOSING = {"(": ")", "[": "]", "{": "}"}
_TOKEN = re.compile(r"^[ \t]*#[ \t]*(if|el|endif)|[()\[\]{};]", re.MULTILINE)
_ASSEMBLY = re.compile(r"\b(?:asm|__asm__)\s*(?:volatile\s*|__volatile__\s*)?\(")
_TRAP = re.compile(r'\(\s*"trap;?"\s*\)')
_ALIGNMENT = re.compile(r"\b(?:__align__|alignas|__attribute__)\s*\(")


def emulated_form(text: str) -> str:
    # A launch or a shared variable may stand in a kernel's body, so each has a pass of its own.
    for edits in (_assembly, _shared_variables, _returns, _kernels, _launches):
        text = splice(text, dict(edits(text, code_of(text))).items())
    return text.replace("__noinline__", "")


def has_ptx(text: str) -> bool:
    """Whether it has inline assembly, other than the one instruction that stops a kernel."""
    return any(not _TRAP.match(text, m.end() - 1) for m in _ASSEMBLY.finditer(code_of(text)))


def _tokens(code: str, start: int) -> Iterator[tuple[str, int, int]]:
    """Brackets and semicolons, each with its offset and the depth around it.

    Of each #if only the first branch is read, since two may open one bracket between them.
    """
    depth = skipping = 0
    for match in _TOKEN.finditer(code, start):
        if directive := match[1]:
            if skipping:
                skipping += {"if": 1, "el": 0, "endif": -1}[directive]
            elif directive == "el":
                skipping = 1
        elif not skipping:
            depth -= match[0] in ")]}"
            yield match[0], match.start(), depth
            depth += match[0] in _CLOSING


def _first_outside(code: str, start: int, wanted: str) -> int | None:
    """The offset of the first of `wanted` that no bracket opened from `start` on holds."""
    for token, at, depth in _tokens(code, start):
        if depth < 0:
            break
        if depth == 0 and token in wanted:
            return at
    return None


def _closing(code: str, opening: int) -> int | None:
    return _first_outside(code, opening, _CLOSING[code[opening]])


def _line_breaks(text: str) -> str:
    return "".join(re.findall(r"\\?\r?\n", text))


def _one_line(code: str) -> str:
    return " ".join(re.sub(r"\\\r?\n", " ", code).split())


def _assembly(text: str, code: str) -> Iterator[Edit]:
    for match in _ASSEMBLY.finditer(code):
        if end := _closing(code, match.end() - 1):
            is_trap = _TRAP.match(text, match.end() - 1)
            call = "__trap()" if is_trap else f'{_EMULATOR}::Unsupported("inline PTX")'
            yield (match.start(), end + 1), call + _line_breaks(text[match.start() : end])


def _returns(text: str, code: str) -> Iterator[Edit]:
    for match in re.finditer(r"\breturn(?=\s*;)", code):
        # Still one statement, and one that takes no `else`.
        yield match.span(), f"for ({_EMULATOR}::NoteReturn();;) return"


def _shared_variables(text: str, code: str) -> Iterator[Edit]:
    """Each declaration becomes a typedef, and a reference to memory of that type."""
    pattern = r"(?:\b(?:extern|static|volatile|__device__)\s+)*\b__shared__\b"
    for match in re.finditer(pattern, code):
        end = _first_outside(code, match.end(), ";")
        if end is None:
            continue
        written = code[match.start() : end]
        declaration = _one_line(written)
        while (found := _ALIGNMENT.search(declaration)) and (
            last := _closing(declaration, found.end() - 1)
        ):
            declaration = declaration[: found.start()] + declaration[last + 1 :]
        is_dynamic = bool(re.search(r"\bextern\b", declaration))
        declaration = re.sub(r"\b(?:extern|static|__device__|__shared__)\b", "", declaration)
        names = _declared_names(declaration)
        renamed = splice(declaration, [(span, f"opkit_shared_{name}") for span, name in names])
        references = "".join(
            f"; static auto& {name} = {_EMULATOR}::"
            + (f"ExternShared<opkit_shared_{name}>()" if is_dynamic else "")
            + ("" if is_dynamic else f'Shared<opkit_shared_{name}>("{name}")')
            for _, name in names
        )
        yield (match.start(), end), f"typedef {renamed}{references}{_line_breaks(written)}"


def _declared_names(declaration: str) -> list[Edit]:
    outline = declaration
    for nested in (r"\([^()]*\)|\[[^\[\]]*\]|\{[^{}]*\}", r"<[^<>]*>"):
        count = 1
        while count:
            outline, count = re.subn(nested, lambda match: " " * len(match[0]), outline)
    return [(match.span(), match[0]) for match in re.finditer(r"\w+(?=\s*(?:,|$))", outline)]


def _kernels(text: str, code: str) -> Iterator[Edit]:
    """A kernel's body becomes a closure over its parameters, which calling it records."""
    for match in re.finditer(r"\b__global__\b", code):
        start = _first_outside(code, match.end(), "{;")
        if start is None or code[start] == ";" or not (end := _closing(code, start)):
            continue
        signature = code[match.end() : start]
        bounds = re.search(r"__launch_bounds__\s*\(([^(),]+)[,)]", signature)
        most_threads = _one_line(bounds[1]) if bounds and "#" not in signature else "1024"
        # A reference stays one, for on a GPU it would still point into the host's memory.
        references = dict.fromkeys(re.findall(r"&\s*(\w+)\s*[,)]", signature))
        captures = "".join(f", &{name}" for name in references)
        yield (
            (start, start + 1),
            f"{{ {_EMULATOR}::Record(__func__, {most_threads}, [={captures}]() mutable {{",
        )
        yield (end, end + 1), f"{_EMULATOR}::NoteEnd(); }}); }}"


def _launches(text: str, code: str) -> Iterator[Edit]:
    """`kernel<<<shape>>>(arguments)` becomes `kernel(arguments), Launch(shape)`."""
    for match in re.finditer(r"(?<!operator)<<<([^;]*?)>>>(?=[\s\\]*\()", code):
        end = _closing(code, code.index("(", match.end()))
        if end is None:
            continue
        launch = f"{_EMULATOR}::Launch({_one_line(match[1])})"
        first, last = line_at(code, match.start()), line_at(code, end)
        if first != last and "\\" not in code[match.start() : end]:
            # A fault is then shown at the line of the <<<.
            launch = f"\n#line {first}\n{launch}\n#line {last}\n"
        yield match.span(), _line_breaks(match[0])
        yield (end, end + 1), f"), {launch}"
