"""The op's files under paddle/phi/kernels."""

import re
from collections.abc import Iterator

from opkit.build.staging import checkout_path
from opkit.emit.sources import kernel_header
from opkit.spec.folder import INFER_META, KERNELS
from opkit.spec.sources import OpSources
from opkit.upstream import style, tools
from opkit.upstream.export.subject import Subject
from opkit.upstream.slots import File, Piece
from opkit.upstream.tree import Tree


def kernel_pieces(subject: Subject, sources: OpSources, tree: Tree) -> Iterator[Piece]:
    origin = subject.origin
    texts = {
        f"{KERNELS}/{kernel}_kernel.h": kernel_header(entry)
        for kernel, entry in subject.spec.kernel_entries.items()
        if not origin or entry.name not in origin.entries
    }
    texts |= {name: plain_text(data) for name, data in sources.files.items() if name != INFER_META}
    for name, text in texts.items():
        path = checkout_path(name)
        if origin and name in origin.files:
            yield Piece(File(path), text)
        elif name.endswith(tools.LINTED_CPP_SUFFIXES):
            yield Piece(File(path), style.licensed(tree, path, text))


def plain_text(data: bytes) -> str:
    """Return a file as upstream's hooks leave it: no BOM, CR or trailing blank, and a newline."""
    text = data.decode("utf-8-sig", errors="surrogateescape")
    return re.sub(r"[ \t\r]+$", "", text, flags=re.MULTILINE).rstrip("\n") + "\n"
