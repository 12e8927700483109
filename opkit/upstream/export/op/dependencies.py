"""Whether the checkout has what the op's C++ uses. It was built against the wheel."""

from collections.abc import Sequence

from opkit.base.messages import Message, lines
from opkit.base.results import Verdict
from opkit.source.cpp import functions_named
from opkit.source.includes import quoted_headers
from opkit.spec.op_spec import OpSpec
from opkit.upstream.checkout import INFER_META, Checkout
from opkit.upstream.cpp_slots import Include
from opkit.upstream.slots import Piece
from opkit.upstream.tree import Tree

_MADE_BY_THE_BUILD = ("paddle/phi/api/", "paddle/phi/config.h")


def find_dependencies(spec: OpSpec, pieces: Sequence[Piece], tree: Tree) -> Verdict:
    """Check that the checkout has each header and each InferMeta function that the op uses."""
    lacking = [
        Message(
            "{path} includes {header}, which the checkout lacks",
            path=piece.slot.path,
            header=header,
        )
        for piece in pieces
        for header in _headers_of(piece)
        if header.startswith("paddle/") and not header.startswith(_MADE_BY_THE_BUILD)
        if not tree.has(header)
    ]
    headers = [tree.read(path) for path in Checkout(tree.root).paths(INFER_META, "*.h")]
    for entry in spec.entries:
        if entry.infer_meta is None:
            continue
        function = entry.infer_meta.func
        if not any(functions_named(text, [function]) for text in headers):
            lacking.append(
                Message(
                    "{op} uses {function}, which the checkout lacks",
                    op=entry.name,
                    function=function,
                )
            )
    if lacking:
        return Verdict("fail", lines(*lacking))
    return Verdict("pass", Message("the checkout has each header and InferMeta function"))


def _headers_of(piece: Piece) -> list[str]:
    if isinstance(piece.slot, Include):
        return quoted_headers(f"#include {piece.content}")
    return quoted_headers(piece.content)
