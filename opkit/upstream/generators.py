"""Running the checkout's own code generators on the op's entries, as its CMake would."""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import yaml

from opkit.base.results import Verdict
from opkit.base.writing import write_if_changed
from opkit.upstream.checkout import backward_file, find_entries
from opkit.upstream.tree import Tree

_LEGACY = "paddle/fluid/operators/generator"
_EAGER = "paddle/fluid/eager/auto_code_generator/generator"
_PIR = "paddle/fluid/pir/dialect/op_generator"
_FOLDERS = ("paddle/phi/api/generator", _LEGACY, _EAGER, _PIR, "paddle/fluid/primitive/codegen")
_PARSED = {"--op_yaml_files": "ops.parsed.yaml,backward.parsed.yaml"}


@dataclass(frozen=True)
class _Step:
    script: str
    options: dict[str, str]
    """Those that tell it what to read. What it writes is worked out from its other options."""


_STEPS = (
    _Step(
        f"{_LEGACY}/parse_op.py",
        {"--op_yaml_path": "./ops.yaml", "--output_path": "ops.parsed.yaml"},
    ),
    _Step(
        f"{_LEGACY}/parse_op.py",
        {
            "--op_yaml_path": "./backward.yaml",
            "--output_path": "backward.parsed.yaml",
            "--backward": "",
        },
    ),
    _Step(
        f"{_LEGACY}/cross_validate.py",
        {
            "--forward_yaml_paths": "ops.parsed.yaml",
            "--backward_yaml_paths": "backward.parsed.yaml",
        },
    ),
    _Step(
        f"{_LEGACY}/generate_op.py",
        {"--ops_yaml_path": "ops.parsed.yaml", "--backward_yaml_path": "backward.parsed.yaml"},
    ),
    _Step("paddle/phi/api/generator/api_gen.py", {}),
    _Step("paddle/phi/api/generator/backward_api_gen.py", {}),
    _Step(f"{_EAGER}/eager_gen.py", {}),
    _Step(f"{_EAGER}/python_c_gen.py", {}),
    _Step(f"{_PIR}/op_gen.py", _PARSED | {"--op_def_cc_file": "op.cc,bwd.cc"}),
    _Step(f"{_PIR}/api_gen.py", _PARSED),
    _Step(f"{_PIR}/python_c_gen.py", _PARSED),
)
_USUAL = {
    "--api_yaml_path": "./ops.yaml",
    "--backward_yaml_path": "./backward.yaml",
    "--op_compat_yaml_path": "op_compat.yaml",
    "--op_compat_yaml_file": "op_compat.yaml",
    "--op_version_yaml_path": "op_version.yaml",
    "--python_api_info_yaml_path": "python_api_info.yaml",
    "--namespaces": "paddle,dialect",
    "--dialect_name": "pd_op",
}
_WRITES = re.compile(r"--(?:output_\w+|\w*(?:header|source|_h|_cc)_(?:path|file)|op_info_file)")


def run_generators(tree: Tree, ops_yaml: str, op: str) -> Verdict:
    """They see the op's entries and those that it invokes, which takes seconds and not minutes.
    They run on a copy, so nothing is written in the checkout."""
    steps = [step for step in _STEPS if tree.has(step.script)]
    if not steps:
        return Verdict("skip", f"the checkout has no {_LEGACY}")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        try:
            for path, text in _files(tree, ops_yaml, op):
                write_if_changed(folder / path, text)
        except yaml.YAMLError as error:
            return Verdict("fail", f"upstream's parser does not read the YAML: {error}")
        for step in steps:
            command = [sys.executable, step.script, *_arguments(step, tree.read(step.script))]
            environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
            done = subprocess.run(command, cwd=folder, env=environment, capture_output=True)
            said = done.stderr.decode(errors="replace").replace(f"{folder}/", "").splitlines()
            if done.returncode:
                # A script that stops before it has read anything says nothing about the op.
                is_ours = not re.search(
                    r"ModuleNotFoundError|^usage:", "\n".join(said), re.MULTILINE
                )
                detail = "\n".join([f"{step.script} stopped:", *said[-6:]])
                return Verdict("fail" if is_ours else "skip", detail)
    return Verdict("pass", f"{len(steps)} runs of the checkout's own scripts")


def _arguments(step: _Step, source: str) -> Iterator[str]:
    """Options come and go between revisions, so each script is given those that it declares."""
    for option in re.findall(r"""add_argument\(\s*['"](--\w+)""", source):
        written = f"{option.lstrip('-')}.out" if _WRITES.fullmatch(option) else None
        value = step.options.get(option, _USUAL.get(option, written))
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
    for name in names:
        text = forward.get(name) or backward.get(name, "")
        named = re.findall(r"^ +(?:backward|invoke) *: *(\w+)", text, re.MULTILINE)
        names += [each for each in named if each not in names]
    home = ops_yaml.partition("/yaml/")[0] + "/yaml"
    files = {"ops.yaml": forward, "backward.yaml": backward}
    for beside in ("op_compat.yaml", "op_version.yaml", "python_api_info.yaml"):
        files[beside] = _entries(tree, f"{home}/{beside}")
    for name, entries in files.items():
        yield name, "\n\n".join(entries[each] for each in names if each in entries) or "[]"


def _entries(tree: Tree, path: str) -> dict[str, str]:
    """Raises `YAMLError` unless upstream's parser reads the whole file."""
    text = tree.after(path) or ""
    yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    return {name: text[slice(*span)] for _, name, span in find_entries(text)}
