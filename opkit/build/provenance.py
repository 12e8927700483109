"""For an adopted op: what still comes from the wheel, and when that is why it does not build."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from opkit.base.errors import BuildError, UnsupportedError
from opkit.base.messages import Message, lines, listed, sentences
from opkit.base.process import run_program
from opkit.build.error_summary import Diagnostic
from opkit.build.platform import Platform
from opkit.source.includes import quoted_headers
from opkit.spec.origin import Origin
from opkit.spec.sources import OpSources

_HELPER = re.compile(r"\bphi::(funcs::(?:\w+::)*\w+|\w+Kernel|\w+InferMeta\w*)[<(]")
_KERNELS = "paddle/phi/kernels/"


def from_wheel(sources: OpSources, library: Path) -> list[str]:
    """Return the kernels and helpers that the library calls and lacks, then helpers' headers."""
    symbols = ""
    if program := shutil.which("nm") or shutil.which("llvm-nm"):
        command = [program, "--dynamic", "--demangle", "--undefined-only", str(library)]
        symbols = run_program(command, timeout=120).output
    names = {found[1] for line in symbols.splitlines() if (found := _HELPER.search(line))}
    helper_headers = {
        header.removeprefix(_KERNELS)
        for text in sources.texts.values()
        for header in quoted_headers(text)
        if header.startswith(f"{_KERNELS}funcs/")
    }
    borrowed = [name for name in helper_headers if f"kernels/{name}" not in sources.files]
    return sorted(names) + sorted(borrowed)


def blame(
    found: Sequence[Diagnostic],
    sources: OpSources,
    platform: Platform,
    *,
    is_undefined: bool = False,
) -> BuildError | UnsupportedError:
    """Return the error for a failed build. One in unedited upstream source is not the user's.

    `is_undefined` says that the library compiled, and needs a symbol that nothing defines.
    """
    message = lines(*(each.text for each in found))
    if sources.origin is None:
        return BuildError(message)
    origin = Origin.of_file(sources.origin)
    edited = {
        name
        for name, content in sources.files.items()
        if name not in origin.files or not origin.files[name].is_unchanged(content)
    }
    named = {name for each in found for name in each.files}
    if named & edited or (edited and not named and not is_undefined):
        return BuildError(message)

    version = platform.toolchain.paddle.version
    remedy = Message("Adopt from a checkout nearer to that release.")
    helpers = [path.removeprefix(_KERNELS) for path in origin.unlike_wheel if "/funcs/" in path]
    if helpers:
        remedy = Message(
            "Adopt from a checkout nearer to that release, or `--with` a helper that differs: "
            "{helpers}.",
            helpers=listed(helpers),
        )
    if platform.backend == "GPU" and all(name.endswith(".cc") for name in edited):
        # That must not stand in the way of mending the CPU kernel.
        reason = Message(
            "the unedited GPU kernels do not build: the checkout, at {revision}, is older or newer "
            "than the wheel, Paddle {version}, and its kernels were written for other headers and "
            "libraries.",
            revision=origin.revision,
            version=version,
        )
        return UnsupportedError(lines(sentences(reason, remedy), message))
    if edited:
        lead = Message("This may not be your edit.")
    else:
        lead = Message("No source was edited since it was adopted.")
    reason = Message(
        "The checkout, at {revision}, is older or newer than the wheel, Paddle {version}, and its "
        "kernels were written for other headers and libraries.",
        revision=origin.revision,
        version=version,
    )
    return BuildError(lines(message, sentences(lead, reason, remedy)))
