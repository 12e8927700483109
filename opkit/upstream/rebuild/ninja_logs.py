"""What ninja has logged: when it made each output, and which headers each object includes."""

import os
import re
from array import array
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from opkit.upstream.rebuild.folder import text_of
from opkit.upstream.rebuild.graph import locator

_DEPS_HEADER = b"# ninjadeps\n" + array("I", [4]).tobytes()
_IS_DEPS = 1 << 31


@dataclass(frozen=True)
class NinjaLogs:
    made: Mapping[str, int]
    """By output, the time that ninja compares its inputs with."""
    files: Sequence[str]
    includes: Mapping[str, Sequence[int]]
    """By object, positions in `files`. Paddle has millions, so they stay numbers."""

    @classmethod
    def read(cls, build: Path) -> "NinjaLogs":
        locate = locator(build)
        entries = re.findall(r"^\d+\t\d+\t(\d+)\t(.+)\t", text_of(build / ".ninja_log"), re.M)
        names, includes = _read_deps(build / ".ninja_deps")
        files = [locate(name) for name in names]
        return cls(
            {locate(name): int(time) for time, name in entries},
            files,
            {files[output]: inputs for output, inputs in includes.items()},
        )


def _read_deps(file: Path) -> tuple[list[str], dict[int, Sequence[int]]]:
    """Return the names in .ninja_deps, and by an output's position those of its headers.

    The file is read here because `ninja -t deps` would print gigabytes. In version 4, which ninja
    has written since 1.9, each record is 32-bit words. The first is the size of the rest in bytes,
    with the top bit set for a record of dependencies. Such a record has the output, two words of
    time, and the headers. Any other has a padded name and a checksum.
    """
    data = file.read_bytes() if file.is_file() else b""
    names: list[str] = []
    includes: dict[int, Sequence[int]] = {}
    if not data.startswith(_DEPS_HEADER):
        return names, includes
    words = array("I", data[len(_DEPS_HEADER) : len(data) // 4 * 4])
    start = 0
    while start < len(words):
        head, end = words[start], start + 1 + words[start] % _IS_DEPS // 4
        body, start = words[start + 1 : end], end
        if end > len(words) or len(body) < 2:
            break  # A killed ninja leaves half a record.
        if not head & _IS_DEPS:
            names.append(os.fsdecode(body[:-1].tobytes().rstrip(b"\0")))
        elif max(body[:1] + body[3:]) < len(names):
            includes[body[0]] = body[3:]
    return names, includes
