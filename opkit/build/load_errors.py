"""Deciding whose fault it is when a library was built and does not load."""

import re

from opkit.base.errors import BuildError, UnsupportedError
from opkit.base.messages import Message, lines
from opkit.build.builder import Build
from opkit.build.error_summary import Diagnostic
from opkit.build.provenance import blame
from opkit.emit.signatures import kernel_signature
from opkit.source.names import NameKind, declared_names


def explain_load_failure(built: Build, said: str) -> BuildError | UnsupportedError:
    """Return the error for what the dynamic loader, or CUDA, said of the library."""
    if said.startswith("CUDA error"):
        return UnsupportedError(Message("the GPU cannot be used: {error}", error=said))
    text = Message("link error: {error}", error=said)
    is_undefined = said.startswith("undefined symbol: ")
    if is_undefined:
        if reason := _why_not_the_ops_fault(built, said.removeprefix("undefined symbol: ")):
            return UnsupportedError(reason)
        text = lines(
            text, Message("It is declared, but neither the folder nor Paddle's wheel defines it.")
        )
    return blame([Diagnostic(text)], built.sources, built.platform, is_undefined=is_undefined)


def _why_not_the_ops_fault(built: Build, symbol: str) -> Message | None:
    """Return why this target lacks an undefined symbol, or None if the op should define it."""
    name = _qualified_name(symbol)
    if not name or _own_names(built) & set(name.split("::")):
        return None
    paddle = built.toolchain.paddle
    if built.platform.backend == "GPU" and (paddle.has_core or "GPU" in symbol):
        return Message("it uses {name}, which only a GPU build of Paddle has", name=name)
    if not paddle.has_core:
        return Message(
            "it uses {name}, and {folder} has no libs/libphi_core.so", name=name, folder=paddle.root
        )
    return None


def _qualified_name(symbol: str) -> str:
    """Return a demangled symbol's own name if it is in one of Paddle's namespaces, or else "".

    The types of its result, of its parameters and of its template arguments do not count.
    """
    outline, count = symbol, 1
    while count:
        outline, count = re.subn(r"<[^<>]*>", "", outline)
    declared = outline.partition("(")[0].partition("operator")[0].rpartition(" ")[2]
    qualified = re.match(r"(?:phi|paddle|paddle_flags)(?:::~?\w+)+", declared)
    return qualified[0] if qualified else ""


def _own_names(built: Build) -> set[str]:
    """Return the names that the op itself is to define: functions, classes and variables."""
    own = {kernel_signature(entry).function for entry in built.spec.kernel_entries.values()}
    for text in built.sources.texts.values():
        for each in declared_names(text):
            is_symbol = each.kind in (NameKind.FUNCTION, NameKind.VARIABLE)
            if each.kind is NameKind.CLASS or (is_symbol and each.is_at_namespace_level):
                own.add(each.name)
    return own
