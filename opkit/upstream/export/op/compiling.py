"""Compiling a change against the checkout's own headers, as strictly as upstream's build does."""

import re
import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from opkit.base.files import text_or_nothing
from opkit.base.messages import Message, lines
from opkit.base.process import run_program
from opkit.base.results import Verdict
from opkit.base.writing import write_if_changed
from opkit.build.compiler import tool_environment
from opkit.build.diagnostics import parse_warnings
from opkit.build.paddle_install import PaddleInstall
from opkit.build.phi_toolchain import PhiToolchain, Profile
from opkit.build.warnings import UPSTREAMS_WARNINGS
from opkit.source.includes import quoted_headers
from opkit.upstream.tools import LINTED_CPP_SUFFIXES
from opkit.upstream.tree import Tree

_FLAGS = "cmake/flags.cmake"
_MOST_SHOWN = 6
_COMPILER_TIMEOUT = 1800


@dataclass(frozen=True)
class _Warning:
    """Lines move, so two are equal if they give one option for the same line of source."""

    path: str
    code: str
    option: str
    text: str = field(compare=False)


@dataclass(frozen=True)
class _Outcome:
    errors: list[str]
    warnings: list[_Warning]
    """Those in the checkout's files."""


def compile_in_checkout(sources: Sequence[str], tree: Tree, paddle: PaddleInstall) -> Verdict:
    """Compile these files for syntax and warnings. Only what is new with the change counts.

    The wheel and the kit give what only a build of Paddle would fetch or make.
    """
    own = [path for path in tree.whole if path.endswith(LINTED_CPP_SUFFIXES) and tree.has(path)]
    changed, standard = {path: tree.read(path) for path in own}, _standard(tree)
    earlier = {path: _without_op(tree, path) for path in own}
    flags = [standard, *_warning_flags(tree)]
    failed: list[str] = []
    untried: list[str] = []
    for path in sources:
        after = _compile(paddle, tree.root, flags, changed, path)
        if not after.errors and not after.warnings:
            continue
        before = _compile(paddle, tree.root, flags, earlier, path)
        if after.errors and before.errors:
            error = before.errors[0]
            untried.append(
                Message("{path} needs a build of Paddle: {error}", path=path, error=error)
            )
        else:
            new = Counter(after.warnings) - Counter(before.warnings)
            failed += after.errors or [each.text for each in new]
    if failed:
        return Verdict("fail", lines(*list(dict.fromkeys(failed))[:_MOST_SHOWN]))
    passed = Message(
        "{count} .cc, with the checkout's headers, {standard} and upstream's warnings",
        count=len(sources) - len(untried),
        standard=standard,
    )
    return Verdict("skip" if untried else "pass", lines(passed, *untried))


def _standard(tree: Tree) -> str:
    """Return the flag for the checkout's C++ standard. Linux has the newest that it names."""
    cmake = "".join(tree.after(path) or "" for path in ("CMakeLists.txt", _FLAGS))
    years = re.findall(r"(?:CMAKE_CXX_STANDARD\s+|-std=c\+\+)(\d\d)\b", re.sub("#.*", "", cmake))
    return f"-std=c++{max([17, *map(int, years)])}"


def _warning_flags(tree: Tree) -> list[str]:
    """Return the usual flags, and then the checkout's own for every compiler."""
    common = re.search(r"set\(COMMON_FLAGS\s([^)]*)\)", re.sub("#.*", "", tree.after(_FLAGS) or ""))
    # A warning that upstream does not make an error stops nothing, so it is not asked for.
    own = re.findall(r"-W[a-z][\w-]{2,}(?:=[a-z][\w-]+)?(?!\S)", common[1] if common else "")
    own = [
        re.sub("error=", "", each) for each in own if each not in ("-Werror", "-Wall", "-Wextra")
    ]
    return [*UPSTREAMS_WARNINGS, *own]


def _without_op(tree: Tree, path: str) -> str:
    """Return a file as it was before the op. Of a new file, only the includes are left."""
    includes = [f'#include "{each}"\n' for each in quoted_headers(tree.read(path))]
    return tree.original(path) or "#pragma once\n" + "".join(includes)


def _compile(
    paddle: PaddleInstall, root: Path, flags: Sequence[str], files: Mapping[str, str], source: str
) -> _Outcome:
    """Compile one source, with `files` in place of the checkout's."""
    toolchain = PhiToolchain.find(paddle)
    # The kit's own headers are left out, and its stand-ins come after the checkout's.
    headers = [each for each in toolchain.header_flags(Profile.FULL) if not each.startswith("-I")]
    with tempfile.TemporaryDirectory() as folder:
        for path, text in files.items():
            write_if_changed(Path(folder, path), text)
        file = source if source in files else str(root / source)
        options = *flags, "-fsyntax-only", "-I.", f"-I{root}", *headers
        command = [*toolchain.compiler.command, *options, file]
        done = run_program(command, timeout=_COMPILER_TIMEOUT, cwd=folder, env=tool_environment())
    said = re.sub(r"^\./", "", done.error_output.replace(f"{root}/", ""), flags=re.MULTILINE)
    errors = [line for line in said.splitlines() if "error:" in line] if done.status else []
    if done.status and not errors:
        errors = [Message("{path}: the compiler stopped", path=source)]
    warnings = []
    # A template gives its warning again for each dtype.
    by_line = {
        (path, line, text.rpartition("[")[2]): text for path, line, text in parse_warnings(said)
    }
    for (path, line, option), text in by_line.items():
        if not Path(path).is_absolute():
            shown = Message(
                "{path}:{line}: upstream's build makes this an error: {warning}",
                path=path,
                line=line,
                warning=text,
            )
            whole = files.get(path) or text_or_nothing(root / path)
            code = "".join(whole.split("\n")[line - 1 : line]).strip()
            warnings.append(_Warning(path, code, option, shown))
    return _Outcome(errors, warnings)
