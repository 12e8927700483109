"""Whether the op's C++ holds in the checkout. It was built against the wheel, which may differ."""

import re
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from opkit.base.results import Verdict
from opkit.base.writing import write_if_changed
from opkit.build.compiler import tool_environment
from opkit.build.paddle_install import find_paddle_install
from opkit.build.phi_toolchain import PhiToolchain, Profile
from opkit.source.cpp import code_of
from opkit.spec.op_spec import OpSpec
from opkit.upstream.checkout import INFER_META, Checkout, includes_of
from opkit.upstream.cpp_slots import Include
from opkit.upstream.slots import Piece
from opkit.upstream.tools import LINTED_CPP_SUFFIXES
from opkit.upstream.tree import Tree

_MADE_BY_THE_BUILD = ("paddle/phi/api/", "paddle/phi/config.h")
_MOST_SHOWN = 6


def find_dependencies(spec: OpSpec, pieces: Sequence[Piece], tree: Tree) -> Verdict:
    lacking = [
        f"{each.slot.path} includes {header}"
        for each in pieces
        for header in includes_of("#include " * isinstance(each.slot, Include) + each.content)
        if header.startswith("paddle/") and not header.startswith(_MADE_BY_THE_BUILD)
        if not tree.has(header)
    ]
    declared = code_of("".join(map(tree.read, Checkout(tree.root).paths(INFER_META, "*.h"))))
    for entry in spec.entries:
        if entry.infer_meta and not re.search(rf"\b{entry.infer_meta.func}\(", declared):
            lacking.append(f"{entry.name} uses {entry.infer_meta.func}")
    if lacking:
        return Verdict("fail", "\n".join(f"{each}, which the checkout lacks" for each in lacking))
    return Verdict("pass", "the checkout has each header and InferMeta function")


def compile_in_checkout(sources: Sequence[str], pieces: Sequence[Piece], tree: Tree) -> Verdict:
    """For syntax alone. The wheel and the kit give what only a build of Paddle would fetch or make.

    A file is blamed only if it would compile that way without the op.
    """
    own = {each.slot.path for each in pieces if each.slot.path.endswith(LINTED_CPP_SUFFIXES)}
    changed = {path: tree.read(path) for path in own}
    failed, untried = list[str](), list[str]()
    for path in sources:
        if not (errors := _errors(tree.root, changed, path)):
            continue
        earlier = {each: _without_op(tree, each) for each in own}
        if anyway := _errors(tree.root, earlier, path):
            untried.append(f"{path} needs a build of Paddle: {anyway[0]}")
        else:
            failed += errors
    if failed:
        return Verdict("fail", "\n".join(list(dict.fromkeys(failed))[:_MOST_SHOWN]))
    passed = f"syntax of {len(sources) - len(untried)} .cc, with the checkout's headers"
    return Verdict("skip" if untried else "pass", "\n".join([passed, *untried]))


def _without_op(tree: Tree, path: str) -> str:
    """A new file is its includes alone."""
    includes = [f'#include "{each}"\n' for each in includes_of(tree.read(path))]
    return tree.committed(path) or "#pragma once\n" + "".join(includes)


def _errors(root: Path, files: Mapping[str, str], source: str) -> list[str]:
    """With `files` in place of the checkout's."""
    toolchain = PhiToolchain.find(find_paddle_install())
    # The kit's own headers are left out, and its stand-ins come after the checkout's.
    flags = [each for each in toolchain.header_flags(Profile.FULL) if not each.startswith("-I")]
    with tempfile.TemporaryDirectory() as folder:
        for path, text in files.items():
            write_if_changed(Path(folder, path), text)
        file = source if source in files else str(root / source)
        options = "-std=c++17", "-fsyntax-only", "-w", "-I.", f"-I{root}", *flags
        done = subprocess.run(
            [*toolchain.compiler.command, *options, file],
            cwd=folder,
            env=tool_environment(),
            capture_output=True,
            text=True,
            errors="replace",
        )
    lines = [line.removeprefix("./").replace(f"{root}/", "") for line in done.stderr.splitlines()]
    errors = [line for line in lines if "error:" in line] or [f"{source}: the compiler stopped"]
    return errors if done.returncode else []
