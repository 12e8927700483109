"""Deciding whose fault it is when a library was built and does not load."""

from opkit.base.errors import BuildError, UnsupportedError
from opkit.base.messages import Message, lines
from opkit.build.builder import Build
from opkit.build.error_summary import Diagnostic
from opkit.build.provenance import blame
from opkit.build.stand_ins import own_names
from opkit.build.symbols import name_in_paddle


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
    name = name_in_paddle(symbol)
    if not name or own_names(built.spec, built.sources) & set(name.split("::")):
        return None
    paddle = built.toolchain.paddle
    if built.platform.backend == "GPU" and (paddle.has_core or "GPU" in symbol):
        return Message("it uses {name}, which only a GPU build of Paddle has", name=name)
    if not paddle.has_core:
        return Message(
            "it uses {name}, and {folder} has no libs/libphi_core.so", name=name, folder=paddle.root
        )
    return None
