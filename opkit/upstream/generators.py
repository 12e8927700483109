"""Running the checkout's own code generators on the op's entries, as its CMake would."""

import os
import re
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import yaml

from opkit.base.messages import Message, joined, lines, message_of
from opkit.base.process import ProgramError, run_program
from opkit.base.results import Verdict
from opkit.base.writing import write_if_changed
from opkit.upstream.checkout import backward_file, find_entries, yaml_folder
from opkit.upstream.tree import Tree

_LEGACY = "paddle/fluid/operators/generator"
_EAGER = "paddle/fluid/eager/auto_code_generator/generator"
_PIR = "paddle/fluid/pir/dialect/op_generator"
_FOLDERS = ("paddle/phi/api/generator", _LEGACY, _EAGER, _PIR, "paddle/fluid/primitive/codegen")
_PARSED = {"--op_yaml_files": "ops.parsed.yaml,backward.parsed.yaml"}
_SECONDS = 600


@dataclass(frozen=True)
class _GeneratorRun:
    script: str
    options: dict[str, str]
    """The options that tell it what to read. Those for what it writes are matched by `_WRITES`."""


_RUNS = (
    _GeneratorRun(
        f"{_LEGACY}/parse_op.py",
        {"--op_yaml_path": "{ops}", "--output_path": "ops.parsed.yaml"},
    ),
    _GeneratorRun(
        f"{_LEGACY}/parse_op.py",
        {
            "--op_yaml_path": "{backward}",
            "--output_path": "backward.parsed.yaml",
            "--backward": "",
        },
    ),
    _GeneratorRun(
        f"{_LEGACY}/cross_validate.py",
        {
            "--forward_yaml_paths": "ops.parsed.yaml",
            "--backward_yaml_paths": "backward.parsed.yaml",
        },
    ),
    _GeneratorRun(
        f"{_LEGACY}/generate_op.py",
        {"--ops_yaml_path": "ops.parsed.yaml", "--backward_yaml_path": "backward.parsed.yaml"},
    ),
    _GeneratorRun("paddle/phi/api/generator/api_gen.py", {}),
    _GeneratorRun("paddle/phi/api/generator/backward_api_gen.py", {}),
    _GeneratorRun(f"{_EAGER}/eager_gen.py", {}),
    _GeneratorRun(f"{_EAGER}/python_c_gen.py", {}),
    _GeneratorRun(f"{_PIR}/op_gen.py", _PARSED | {"--op_def_cc_file": "op.cc,bwd.cc"}),
    _GeneratorRun(f"{_PIR}/api_gen.py", _PARSED),
    _GeneratorRun(f"{_PIR}/python_c_gen.py", _PARSED),
)
_USUAL = {
    "--api_yaml_path": "{ops}",
    "--backward_yaml_path": "{backward}",
    "--backward_api_yaml_path": "{backward}",
    "--op_compat_yaml_path": "{home}/op_compat.yaml",
    "--op_compat_yaml_file": "{home}/op_compat.yaml",
    "--op_version_yaml_path": "{home}/op_version.yaml",
    "--python_api_info_yaml_path": "{home}/python_api_info.yaml",
    "--namespaces": "paddle,dialect",
    "--dialect_name": "pd_op",
}
_WRITES = re.compile(r"--(?:output_\w+|\w*(?:header|source|_h|_cc)_(?:path|file)|op_info_file)")


def run_generators(tree: Tree, ops_yaml: str, op: str) -> Verdict:
    """Return whether the checkout's generators accept the op.

    They see only the op's entries and those that it invokes, which takes seconds and not minutes.
    They run on a copy, so nothing is written in the checkout. Each file has its real path there,
    since some scripts open one that no option has named.
    """
    runs = [run for run in _RUNS if tree.has(run.script)]
    if not runs:
        return Verdict("skip", Message("the checkout has no {folder}", folder=_LEGACY))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        try:
            for path, text in _files(tree, ops_yaml, op):
                write_if_changed(folder / path, text)
        except yaml.YAMLError as error:
            return Verdict(
                "fail", Message("upstream's parser does not read the YAML: {error}", error=error)
            )
        for run in runs:
            if verdict := _failure_of(run, tree, folder, ops_yaml):
                return verdict
    return Verdict("pass", Message("{count} runs of the checkout's own scripts", count=len(runs)))


def _failure_of(run: _GeneratorRun, tree: Tree, folder: Path, ops_yaml: str) -> Verdict | None:
    """Run one script in the copy, and return why it stopped if it did."""
    paths = {"ops": ops_yaml, "backward": backward_file(ops_yaml), "home": yaml_folder(ops_yaml)}
    arguments = [each.format(**paths) for each in _arguments(run, tree.read(run.script))]
    command = [sys.executable, run.script, *arguments]
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    heading = Message("{script} stopped:", script=run.script)
    try:
        done = run_program(command, timeout=_SECONDS, cwd=folder, env=environment)
    except ProgramError as error:
        return Verdict("fail", lines(heading, message_of(error)))
    if not done.status:
        return None
    said = done.error_output.replace(f"{folder}/", "").splitlines()
    # A script that stops before it has read anything says nothing about the op.
    has_not_begun = re.search(r"ModuleNotFoundError|^usage:", "\n".join(said), re.MULTILINE)
    return Verdict("skip" if has_not_begun else "fail", joined("\n", [heading, *said[-6:]]))


def _arguments(run: _GeneratorRun, source: str) -> Iterator[str]:
    """Yield the options that the script declares, as they come and go between revisions."""
    for option in re.findall(r"""add_argument\(\s*['"](--\w+)""", source):
        written = f"{option.lstrip('-')}.out" if _WRITES.fullmatch(option) else None
        value = run.options.get(option, _USUAL.get(option, written))
        if value is not None:
            yield from filter(None, (option, value))


def _files(tree: Tree, ops_yaml: str, op: str) -> Iterator[tuple[str, str]]:
    for folder in _FOLDERS:
        for file in (tree.root / folder).rglob("*"):
            if file.suffix in (".py", ".j2"):
                path = file.relative_to(tree.root).as_posix()
                yield path, tree.read(path)
    forward, backward = (_entries(tree, path) for path in (ops_yaml, backward_file(ops_yaml)))
    names = [op, f"{op}_"]  # python_api_info.yaml has an entry for the inplace form.
    # The list grows as it is walked, until it has every entry that the op leads to.
    for name in names:
        text = forward.get(name) or backward.get(name, "")
        named = re.findall(r"^ +(?:backward|invoke) *: *(\w+)", text, re.MULTILINE)
        names += [each for each in named if each not in names]
    home = tree.root / yaml_folder(ops_yaml)
    others = [file.relative_to(tree.root).as_posix() for file in home.rglob("*.yaml")]
    files: dict[str, dict[str, str]] = {path: {} for path in others}
    for name in ("op_compat.yaml", "op_version.yaml", "python_api_info.yaml"):
        path = f"{yaml_folder(ops_yaml)}/{name}"
        files[path] = _entries(tree, path)
    files |= {ops_yaml: forward, backward_file(ops_yaml): backward}
    for path, entries in files.items():
        yield path, "\n\n".join(entries[each] for each in names if each in entries) or "[]"


def _entries(tree: Tree, path: str) -> dict[str, str]:
    """Return a file's entries by name. Raises `YAMLError` unless upstream's parser reads it all."""
    text = tree.after(path) or ""
    yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    return {name: text[slice(*span)] for _, name, span in find_entries(text)}
