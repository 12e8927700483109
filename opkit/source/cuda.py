"""CUDA's own syntax, rewritten as C++ for the emulator. Every line keeps its number.

The text is not parsed, for much of it stands in macros and between #ifs, where a parser loses its
way. native/emulator/include/opkit/cuda/kernel.h declares what the results call.
"""

import re
from collections.abc import Iterator

from opkit.source.brackets import closing_bracket, first_outside_brackets, without_nested
from opkit.source.cpp import code_of
from opkit.source.ptx import translate_ptx
from opkit.source.spans import Edit, Span, line_at, splice

CUDA_SYNTAX = re.compile(r'<<<|__global__|__shared__|__device__|"trap;"')
"""A file without any of these is C++ as it stands."""

_EMULATOR = "::opkit::emulator"
_ASSEMBLY = re.compile(r"\b(?:asm|__asm__)\s*(?:volatile\s*|__volatile__\s*)?\(")
_BARE_MEMBER_TYPE = re.compile(r"[<,]\s*(?=[\w:]+<\w+>::[A-Z]\w+Type\s*[,>])")
_ALIGNMENT = re.compile(r"\b(?:__align__|alignas|__attribute__)\s*\(")


def emulated_form(text: str) -> str:
    # A launch or a shared variable may stand in a kernel's body, so each has a pass of its own.
    for edits in (_assembly, _typenames, _shared_variables, _returns, _kernels, _launches):
        text = splice(text, dict(edits(text, code_of(text))).items())
    return text.replace("__noinline__", "")


def _line_breaks(text: str) -> str:
    return "".join(re.findall(r"\\?\r?\n", text))


def _one_line(code: str) -> str:
    return " ".join(re.sub(r"\\\r?\n", " ", code).split())


def _assembly(text: str, code: str) -> Iterator[Edit]:
    for match in _ASSEMBLY.finditer(code):
        if end := closing_bracket(code, match.end() - 1):
            call = translate_ptx(text[match.end() : end])
            call = call or f'{_EMULATOR}::Unsupported("inline PTX")'
            yield (match.start(), end + 1), call + _line_breaks(text[match.start() : end])


def _typenames(text: str, code: str) -> Iterator[Edit]:
    """Add the `typename` that nvcc does without, in arguments such as `Config<T>::RadixType`."""
    for match in _BARE_MEMBER_TYPE.finditer(code):
        yield (match.end(), match.end()), "typename "


def _returns(text: str, code: str) -> Iterator[Edit]:
    for match in re.finditer(r"\breturn(?=\s*;)", code):
        # Still one statement, and one that takes no `else`.
        yield match.span(), f"for ({_EMULATOR}::NoteReturn();;) return"


def _shared_variables(text: str, code: str) -> Iterator[Edit]:
    """Turn each declaration into a typedef, and a reference to memory of that type."""
    pattern = r"(?:\b(?:extern|static|volatile|__device__)\s+)*\b__shared__\b"
    for match in re.finditer(pattern, code):
        end = first_outside_brackets(code, match.end(), ";")
        if end is None:
            continue
        written = code[match.start() : end]
        declaration = _without_alignment(_one_line(written))
        is_dynamic = bool(re.search(r"\bextern\b", declaration))
        declaration = re.sub(r"\b(?:extern|static|__device__|__shared__)\b", "", declaration)
        names = _variables_of(declaration)
        renamed = splice(declaration, [(span, f"opkit_shared_{name}") for span, name in names])
        references = "".join(_reference(name, is_dynamic=is_dynamic) for _, name in names)
        yield (match.start(), end), f"typedef {renamed}{references}{_line_breaks(written)}"


def _without_alignment(declaration: str) -> str:
    while found := _ALIGNMENT.search(declaration):
        end = closing_bracket(declaration, found.end() - 1)
        if end is None:
            break
        declaration = declaration[: found.start()] + declaration[end + 1 :]
    return declaration


def _variables_of(declaration: str) -> list[tuple[Span, str]]:
    """Return the names that a declaration such as `T a[4], b` declares, each after its span."""
    outline = without_nested(without_nested(declaration, "()[]{}"), "<>")
    return [(match.span(), match[0]) for match in re.finditer(r"\w+(?=\s*(?:,|$))", outline)]


def _reference(name: str, *, is_dynamic: bool) -> str:
    if is_dynamic:
        memory = f"ExternShared<opkit_shared_{name}>()"
    else:
        memory = f'Shared<opkit_shared_{name}>("{name}")'
    return f"; static auto& {name} = {_EMULATOR}::{memory}"


def _kernels(text: str, code: str) -> Iterator[Edit]:
    """Turn a kernel's body into a closure over its parameters, which a call of it records."""
    for match in re.finditer(r"\b__global__\b", code):
        start = first_outside_brackets(code, match.end(), "{;")
        if start is None or code[start] == ";":
            continue
        end = closing_bracket(code, start)
        if end is None:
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
    """Turn `kernel<<<shape>>>(arguments)` into `kernel(arguments), Launch(shape)`."""
    for match in re.finditer(r"(?<!operator)<<<([^;]*?)>>>(?=[\s\\]*\()", code):
        end = closing_bracket(code, code.index("(", match.end()))
        if end is None:
            continue
        launch = f"{_EMULATOR}::Launch({_one_line(match[1])})"
        first, last = line_at(code, match.start()), line_at(code, end)
        if first != last and "\\" not in code[match.start() : end]:
            # A fault is then shown at the line of the <<<.
            launch = f"\n#line {first}\n{launch}\n#line {last}\n"
        yield match.span(), _line_breaks(match[0])
        yield (end, end + 1), f"), {launch}"
