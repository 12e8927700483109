"""Which of the checkout's tests a change points to, and whether a run of one tried anything."""

import ast
import re
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath

from opkit.base.errors import OpkitError
from opkit.base.messages import Message, sentences
from opkit.spec.grammar import did_you_mean
from opkit.upstream.checkout import find_entries
from opkit.upstream.rebuild.folder import BuildFolder, text_of
from opkit.upstream.rebuild.sources import COMPILED
from opkit.upstream.tree import Tree

TESTS = "test/legacy_test"
_LONGEST_HINT = 200
"""A longer hint is a list of all the ops, of which Paddle has a thousand."""


def named_test(root: Path, op: str) -> str:
    if found := _test_of(root, op):
        return found
    files = sorted((root / TESTS).glob("test_*_op.py"))
    hint = did_you_mean(
        op, [file.name.removeprefix("test_").removesuffix("_op.py") for file in files]
    )
    if len(hint) >= _LONGEST_HINT:
        hint = Message("Give --test the name of an op that has one.")
    missing = Message("{checkout} has no {test}.", checkout=root, test=f"{TESTS}/test_{op}_op.py")
    raise OpkitError(sentences(missing, hint))


def pointed_to(folder: BuildFolder, edited: Mapping[str, Path | None]) -> dict[str, str]:
    """Return each test that the edits point to, with the first file that does.

    `edited` gives for each file its older copy, if the build has one.
    """
    tests: dict[str, str] = {}
    for path, older in edited.items():
        if re.fullmatch(rf"{TESTS}/test_\w+\.py", path) and (folder.root / path).is_file():
            tests.setdefault(path, path)
        for op in _ops_of(folder, path, older):
            if test := _test_of(folder.root, op):
                tests.setdefault(test, path)
    return tests


def cases_run(output: str) -> tuple[int, int]:
    """Return how many cases ran and how many were skipped, by unittest's last lines."""
    summaries = re.findall(r"^Ran (\d+) tests? in .*\n+(.*)", output, re.MULTILINE)
    total, verdict = summaries[-1] if summaries else ("0", "")
    skipped = sum(map(int, re.findall(r"skipped=(\d+)", verdict)))
    # A class that is skipped as it is set up counts among the skipped, and not in the total.
    passed = len(re.findall(r"(?:\.\.\. |^)ok$", output, re.MULTILINE)) if skipped else 0
    return max(int(total) - skipped, passed), skipped


def _test_of(root: Path, op: str) -> str | None:
    candidates = (f"{TESTS}/test_{op}_op.py", f"{TESTS}/test_{op}.py")
    is_name = re.fullmatch(r"\w{1,200}", op)
    return next((path for path in candidates if is_name and (root / path).is_file()), None)


def _ops_of(folder: BuildFolder, path: str, older: Path | None) -> Iterator[str]:
    stem = PurePosixPath(path).stem
    if path.endswith(".yaml"):
        old, new = Tree(folder.root).committed(path) or "", text_of(folder.root / path)
        names = [name for name, _ in sorted(_entries(new) - _entries(old))]
    elif path.startswith("python/paddle/") and path.endswith(".py"):
        old = text_of(older) if older else Tree(folder.root).committed(path) or ""
        new = text_of(folder.root / path)
        names = [name for name, _ in sorted(_functions(new) - _functions(old))]
        if (folder.root / f"{TESTS}/test_{stem}_op.py").is_file():
            names.append(stem)
    elif path.startswith("paddle/") and "/kernels/" in path:
        names = [re.sub(r"_kernel(_impl)?$|_functor$|_impl$", "", stem)]
        if path.endswith(COMPILED) and not _test_of(folder.root, _forward(names[0])):
            names = re.findall(r"PD_REGISTER_KERNEL\w*\(\s*(\w+)", text_of(folder.root / path))
    else:
        names = []
    return map(_forward, names)


def _forward(name: str) -> str:
    return re.sub(r"(_double|_triple)?(_grad)+$|_raw$|_$", "", name)


def _entries(text: str) -> set[tuple[str, str]]:
    return {(name, text[slice(*span)]) for _, name, span in find_entries(text)}


def _functions(text: str) -> set[tuple[str, str]]:
    try:
        body = ast.parse(text).body
    except (SyntaxError, ValueError):
        return set()
    return {(node.name, ast.dump(node)) for node in body if isinstance(node, ast.FunctionDef)}
