"""Starting a new build directory from an old one, so that a copy of an op is not compiled again.

Each directory lists the digests of its sources. A new one begins as a copy, with time stamps, of
the one that shares the most sources with it. This can only save time: the right sources are
written over the copy, and ninja then decides as usual what is out of date.
"""

import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from opkit.base.errors import OpkitError
from opkit.base.files import digest, text_or_nothing
from opkit.base.writing import write_if_changed
from opkit.build.ninja_runner import locked

_CONTENTS = "contents.txt"
_NOT_COPIED = shutil.ignore_patterns("lock", "libraries", "*.part", _CONTENTS)


def reuse_similar_build(directory: Path, toolchain: str, units: Mapping[str, str | bytes]) -> None:
    """Fill a locked directory that has never been built in, and list its sources for later ones.

    `directory` is `ops/<op>/<platform>` in the cache. `units` are the files that it compiles.
    """
    contents = {digest(toolchain, name, content) for name, content in units.items()}
    if not (directory / _CONTENTS).exists():
        listings = directory.parent.parent.glob(f"*/{directory.name}/{_CONTENTS}")
        shared = {
            listing.parent: len(contents.intersection(text_or_nothing(listing).split()))
            for listing in listings
        }
        for other in sorted(shared, key=shared.__getitem__, reverse=True):
            if shared[other] == 0 or _copy(other, directory):
                break
    write_if_changed(directory / _CONTENTS, "\n".join(sorted(contents)))


def _copy(source: Path, directory: Path) -> bool:
    """Return whether it could be copied. It may be in use, or be removed from the cache meanwhile.

    Half a copy does no harm, for outputs are checked against their checksums.
    """
    with suppress(OpkitError, OSError), locked(source, wait=False):
        shutil.copytree(source, directory, ignore=_NOT_COPIED, dirs_exist_ok=True)
        return True
    return False
