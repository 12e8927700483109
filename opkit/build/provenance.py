"""For an adopted op: what still comes from the wheel, and when that is why it does not build."""

import re
import shutil
import subprocess
from pathlib import Path

from opkit.build.platform import Platform
from opkit.build.staging import Sources
from opkit.errors import BuildError, UnsupportedError
from opkit.spec.origin import Origin

_HELPER = re.compile(r"\bphi::(funcs::(?:\w+::)*\w+|\w+Kernel|\w+InferMeta\w*)[<(]")
_HELPER_HEADER = re.compile(r'#\s*include\s*"paddle/phi/kernels/(funcs/[^"]+)"')


def from_wheel(sources: Sources, library: Path) -> list[str]:
    """The kernels and helpers that the library calls and does not hold, then helpers' headers."""
    program = shutil.which("nm") or shutil.which("llvm-nm")
    command = [str(program), "--dynamic", "--demangle", "--undefined-only", str(library)]
    symbols = subprocess.run(command, capture_output=True, text=True).stdout if program else ""
    names = {found[1] for line in symbols.splitlines() if (found := _HELPER.search(line))}
    headers = {name for text in sources.texts.values() for name in _HELPER_HEADER.findall(text)}
    return sorted(names) + sorted(
        name for name in headers if f"kernels/{name}" not in sources.files
    )


def blame(message: str, sources: Sources, platform: Platform) -> BuildError | UnsupportedError:
    """The error for a failed build. In source that is still upstream's, it is not the user's."""
    origin = Origin.read(sources.folder.path)
    if origin is None:
        return BuildError(message)
    edited = {
        name
        for name, content in sources.files.items()
        if name not in origin.files or not origin.files[name].is_unchanged(content)
    }
    named = {name for name in sources.files if f"{name}:" in message}
    if named & edited or (edited and not named and "undefined symbol" not in message):
        return BuildError(message)
    drift = (
        f"checkout, at {origin.revision}, is older or newer than the wheel, Paddle "
        f"{platform.toolchain.wheel.version}, and its kernels were written for other headers and "
        "libraries. Adopt from a checkout nearer to that release"
    )
    helpers = [h.removeprefix("paddle/phi/kernels/") for h in origin.unlike_wheel if "/funcs/" in h]
    drift += f", or `--with` a helper that differs: {', '.join(helpers)}." if helpers else "."
    if platform.backend == "GPU" and all(name.endswith(".cc") for name in edited):
        # That must not stand in the way of mending the CPU kernel.
        return UnsupportedError(f"the unedited GPU kernels do not build: the {drift}\n{message}")
    lead = "This may not be your edit" if edited else "No source was edited since it was adopted"
    return BuildError(f"{message}\n{lead}. The {drift}")
