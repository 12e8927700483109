"""Upstream's hooks on the files of a change. What they found there before does not count."""

import operator
import re
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from pathlib import Path

from opkit.base.messages import Message, joined, lines
from opkit.base.process import ProgramError
from opkit.base.results import Verdict
from opkit.base.writing import write_if_changed
from opkit.source.spans import changed_lines
from opkit.upstream import rules, style, tools
from opkit.upstream.patch import Verification
from opkit.upstream.rules import Complaint
from opkit.upstream.tree import Tree, lines_of

_MOST_SHOWN = 20
_CPPLINT_FILTER = "-readability/fn_size,-build/include_what_you_use,-build/c++11,-whitespace/parens"
_AST_GREP_RULES = "ci/rules"

Linter = Callable[[Tree, str, str], Iterator[Complaint]]
"""A linter is given a path and one state of that file's text."""


class _ToolFailedError(Exception):
    """A tool could not judge the file."""


@dataclass(frozen=True)
class _Hook:
    name: str
    suffixes: tuple[str, ...]
    linter: Linter
    tool: tools.Tool | None = None
    needs: str = ""
    """What a checkout has if it uses this hook."""


def verifications(
    tree: Tree, paths: Sequence[str], *, whole: Sequence[str] = ()
) -> list[Verification]:
    """Return a verification for each hook that applies to any of these files.

    The files in `whole` are the change's own, so even an old complaint counts there.
    """
    found = []
    for hook in _hooks(tree):
        own = [path for path in paths if path.endswith(hook.suffixes) and tree.has(path)]
        if own and (tree.root / hook.needs).exists():
            found.append(Verification(hook.name, partial(_judge, hook, tree, own, whole)))
    return found


def _hooks(tree: Tree) -> list[_Hook]:
    cpp, python, formatter = tools.LINTED_CPP_SUFFIXES, (".py",), tools.python_formatter(tree)
    return [
        _Hook("clang-format", cpp, _unformatted, tools.CLANG_FORMAT),
        _Hook("cpplint", cpp, _cpplint, tools.CPPLINT),
        _Hook(Message("python format"), python, _unformatted, formatter),
        _Hook("ruff", python, _ruff, tools.RUFF),
        _Hook("typos", ("",), _typos, tools.TYPOS, "_typos.toml"),
        _Hook("ast-grep", cpp + python, _ast_grep, tools.AST_GREP, _AST_GREP_RULES),
        _Hook(Message("whitespace and licence"), ("",), _plain(rules.text_rules)),
        _Hook(Message("sorted YAML"), ("ops.yaml", "backward.yaml"), _plain(rules.yaml_order)),
        _Hook(Message("64-bit indices"), cpp, _plain(rules.narrow_indices)),
        _Hook(Message("error messages"), cpp, _plain(rules.error_messages)),
    ]


def _judge(hook: _Hook, tree: Tree, paths: list[str], whole: Sequence[str]) -> Verdict:
    try:
        found = [
            complaint
            for path in paths
            for complaint in _new_complaints(hook.linter, tree, path, path in whole)
        ]
    except (_ToolFailedError, ProgramError) as error:
        return Verdict("fail", Message("it did not run: {reason}", reason=error))
    if not found:
        return Verdict("pass", hook.tool.describe(tree) if hook.tool else "")
    shown = found[:_MOST_SHOWN]
    if len(found) > _MOST_SHOWN:
        shown.append(Message("and {count} more", count=len(found) - _MOST_SHOWN))
    return Verdict("fail", lines(*shown))


def _new_complaints(linter: Linter, tree: Tree, path: str, is_new: bool) -> Iterator[Message]:
    """Yield the complaints about a file that it did not earn before the pull request.

    Lines move, so two complaints are the same if they say the same of the same line of source.
    """

    def complaints(text: str | None) -> list[tuple[Complaint, str]]:
        if text is None:
            return []
        # A complaint about the whole file is at line 0, and one about its end may be beyond it.
        sources = ["", *lines_of(text), ""]
        found = linter(tree, path, text)
        return [(each, sources[min(each.line, len(sources) - 1)].strip()) for each in found]

    after = complaints(tree.after(path))
    if not after:
        return
    earlier = {None} if is_new else {tree.committed(path), tree.original(path)}
    counts = (Counter((replace(c, line=0), line) for c, line in complaints(t)) for t in earlier)
    old = reduce(operator.and_, counts)
    # Of several that are alike, those on lines that were there before are the old ones.
    new_lines = changed_lines(lines_of(tree.original(path) or ""), lines_of(tree.read(path)))
    for each, source in sorted(after, key=lambda pair: pair[0].line in new_lines):
        key = replace(each, line=0), source
        old[key] -= 1
        if old[key] < 0:
            located = joined(": ", [f"{path}:{each.line}", each.message])
            yield lines(located, f"    {source}" if source else "")


def _plain(rule: Callable[[str, str], Iterator[Complaint]]) -> Linter:
    return lambda tree, path, text: rule(path, text)


def _unformatted(tree: Tree, path: str, text: str) -> Iterator[Complaint]:
    line = 1
    for old, new in style.hunks(text, style.formatted(tree, path, text)):
        if old != new:
            yield Complaint(line, Message("the formatter would change this"))
        line += old.count("\n")


def _parsed(tool: tools.Tool, root: Path, *arguments: str, given: str = "") -> Iterator[Complaint]:
    done = tool.run(*arguments, cwd=root, given=given)
    found = re.findall(r"^[^\s:]+:(\d+):(?:\d+:)? *(.+)", done.stdout + done.stderr, re.MULTILINE)
    if done.status and not found:
        raise _ToolFailedError(done.stderr.strip())
    return (Complaint(int(line), message) for line, message in found)


def _on_copy(tool: tools.Tool, files: dict[str, str], *arguments: str) -> Iterator[Complaint]:
    """Run a tool on a copy of the files, if it goes by a file's path and cannot read a pipe."""
    with tempfile.TemporaryDirectory() as folder:
        for path, text in files.items():
            write_if_changed(Path(folder, path), text)
        return _parsed(tool, Path(folder), *arguments)


def _cpplint(tree: Tree, path: str, text: str) -> Iterator[Complaint]:
    options = "--extensions=cc,cpp,cu,cuh,h", f"--filter={_CPPLINT_FILTER}", "--repository=."
    return _on_copy(tools.CPPLINT, {path: text}, *options, "--quiet", path)


def _ruff(tree: Tree, path: str, text: str) -> Iterator[Complaint]:
    options = *tools.ruff_settings(tree), "--output-format=concise", f"--stdin-filename={path}"
    return _parsed(tools.RUFF, tree.root, "check", "--no-fix", *options, "-", given=text)


def _typos(tree: Tree, path: str, text: str) -> Iterator[Complaint]:
    files = {"_typos.toml": tree.read("_typos.toml"), path: text}
    return _on_copy(tools.TYPOS, files, "--format=brief", "--force-exclude", path)


def _ast_grep(tree: Tree, path: str, text: str) -> Iterator[Complaint]:
    own = [f"{_AST_GREP_RULES}/{file.name}" for file in (tree.root / _AST_GREP_RULES).glob("*.yml")]
    files = {name: tree.read(name) for name in own} | {path: text}
    files["sgconfig.yml"] = (
        f"ruleDirs: [{_AST_GREP_RULES}]\nlanguageGlobs: {{cpp: ['*.cu', '*.h']}}"
    )
    return _on_copy(tools.AST_GREP, files, "scan", "--report-style=short", "--color=never", path)
