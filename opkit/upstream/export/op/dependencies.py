"""Whether the op's C++ holds in the checkout. It was built against the wheel, which may differ."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from opkit.base.messages import Message, lines
from opkit.base.process import run_program
from opkit.base.results import Verdict
from opkit.base.writing import write_if_changed
from opkit.build.compiler import tool_environment
from opkit.build.paddle_install import PaddleInstall
from opkit.build.phi_toolchain import PhiToolchain, Profile
from opkit.source.cpp import functions_named
from opkit.source.includes import quoted_headers
from opkit.spec.op_spec import OpSpec
from opkit.upstream.checkout import INFER_META, Checkout
from opkit.upstream.cpp_slots import Include
from opkit.upstream.slots import Piece
from opkit.upstream.tools import LINTED_CPP_SUFFIXES
from opkit.upstream.tree import Tree

_MADE_BY_THE_BUILD = ("paddle/phi/api/", "paddle/phi/config.h")
_MOST_SHOWN = 6
_COMPILER_TIMEOUT = 1800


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


def compile_in_checkout(
    sources: Sequence[str], pieces: Sequence[Piece], tree: Tree, paddle: PaddleInstall
) -> Verdict:
    """Compile these files against the checkout's headers, for syntax alone.

    The wheel and the kit give what only a build of Paddle would fetch or make. A file is blamed
    only if it would compile that way without the op.
    """
    own = {each.slot.path for each in pieces if each.slot.path.endswith(LINTED_CPP_SUFFIXES)}
    changed = {path: tree.read(path) for path in own}
    failed: list[str] = []
    untried: list[str] = []
    for path in sources:
        if not (errors := _errors(paddle, tree.root, changed, path)):
            continue
        earlier = {each: _without_op(tree, each) for each in own}
        if anyway := _errors(paddle, tree.root, earlier, path):
            untried.append(
                Message("{path} needs a build of Paddle: {error}", path=path, error=anyway[0])
            )
        else:
            failed += errors
    if failed:
        return Verdict("fail", lines(*list(dict.fromkeys(failed))[:_MOST_SHOWN]))
    passed = Message(
        "syntax of {count} .cc, with the checkout's headers", count=len(sources) - len(untried)
    )
    return Verdict("skip" if untried else "pass", lines(passed, *untried))


def _without_op(tree: Tree, path: str) -> str:
    """Return a file as it was before the op. Of a new file, only the includes are left."""
    includes = [f'#include "{each}"\n' for each in quoted_headers(tree.read(path))]
    return tree.committed(path) or "#pragma once\n" + "".join(includes)


def _errors(paddle: PaddleInstall, root: Path, files: Mapping[str, str], source: str) -> list[str]:
    """Return the compiler's errors for one source, with `files` in place of the checkout's."""
    toolchain = PhiToolchain.find(paddle)
    # The kit's own headers are left out, and its stand-ins come after the checkout's.
    flags = [each for each in toolchain.header_flags(Profile.FULL) if not each.startswith("-I")]
    with tempfile.TemporaryDirectory() as folder:
        for path, text in files.items():
            write_if_changed(Path(folder, path), text)
        file = source if source in files else str(root / source)
        options = "-std=c++17", "-fsyntax-only", "-w", "-I.", f"-I{root}", *flags
        command = [*toolchain.compiler.command, *options, file]
        done = run_program(command, timeout=_COMPILER_TIMEOUT, cwd=folder, env=tool_environment())
    if done.status == 0:
        return []
    errors = [
        line.removeprefix("./").replace(f"{root}/", "")
        for line in done.error_output.splitlines()
        if "error:" in line
    ]
    return errors or [Message("{path}: the compiler stopped", path=source)]
