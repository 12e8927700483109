"""Finding the macros that register kernels.

A macro's arguments are tokens and not C++: `float, phi::dtype::complex<float>` is no list of
expressions, and the braces after the macro make it no call. So they are matched, and not parsed.
"""

import re
from dataclasses import dataclass

from opkit.source.cpp import code_of
from opkit.source.spans import Span, line_at

_REGISTRATION = re.compile(r"\bPD_REGISTER_KERNEL\s*\(([^()]*)\)")
_INPUT_ON_HOST = re.compile(r"InputAt\((\d+)\)\s*\.SetBackend\([\s\w:]*\bCPU\)")
_REGISTERING_MACRO = re.compile(r"#define (\w+)\((\w+)[^)]*\)(.*PD_REGISTER.*)")
_BACKENDS = {"KPS": "GPU"} | {n: n for n in ("CPU", "GPU", "GPUDNN", "XPU", "Custom", "OneDNN")}


@dataclass(frozen=True)
class Registration:
    """One use of PD_REGISTER_KERNEL."""

    kernel: str
    backend: str
    function: str
    cpp_types: tuple[str, ...]
    line: int
    span: Span
    host_inputs: frozenset[int]
    """The kernel's inputs that the braces after it ask to have on the CPU, by position."""


def find_registrations(text: str) -> list[Registration]:
    code = code_of(text)
    found = []
    for match in _REGISTRATION.finditer(code):
        arguments = ["".join(argument.split()) for argument in match[1].split(",")]
        if len(arguments) < 4:
            continue
        kernel, backend, _layout, function, *cpp_types = arguments
        up_to_next = code[match.end() :].partition("PD_REGISTER_KERNEL")[0]
        found.append(
            Registration(
                kernel,
                backend,
                function,
                tuple(cpp_types),
                line=line_at(code, match.start()),
                span=match.span(),
                host_inputs=frozenset(map(int, _INPUT_ON_HOST.findall(up_to_next))),
            )
        )
    return found


def registered_types(text: str, kernel: str, backend: str) -> tuple[str, ...] | None:
    """Return the C++ types that a file registers a kernel for, or None if it does not register it.

    The file may do so through a macro of its own, whose first parameter is the kernel's name.
    """
    for found in find_registrations(_expanded_macro(text, kernel) or text):
        if (found.kernel, found.backend) == (kernel, backend):
            return found.cpp_types
    return None


def _expanded_macro(text: str, kernel: str) -> str | None:
    """Return the body of the file's macro that registers this kernel, with its name filled in."""
    code = code_of(text).replace("\\\n", " ")
    for macro, first_parameter, body in _REGISTERING_MACRO.findall(code):
        if re.search(rf"\b{macro}\(\s*{kernel}\s*,", code):
            return re.sub(rf"\b{first_parameter}\b", kernel, body)
    return None


def registers(file: str, text: str, kernel: str, backend: str) -> bool:
    """Return whether a file registers a kernel, by any of upstream's macros.

    A macro that names no backend is for the GPU in a .cu file, and for the CPU in a .cc file.
    """
    if kernel not in text or not file.endswith((".cc", ".cu")):
        return False
    own = "GPU" if file.endswith(".cu") else "CPU"
    macro = rf"\b(?:PD_)?REGISTER_\w*KERNEL\w*\(\s*{kernel}\s*,\s*(\w+)"
    return any(_BACKENDS.get(word, own) == backend for word in re.findall(macro, code_of(text)))
