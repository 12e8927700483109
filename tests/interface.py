"""Lists what a program may rely on, one fact to a line. Run it at a release to record that one:

python tests/interface.py > tests/released/<commit>.txt
"""

import ast
import inspect
import json
import re
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import nbformat
from IPython.core.interactiveshell import InteractiveShell

import opkit
import opkit_notebooks
import opkit_widgets
from opkit.cli import main

NOTEBOOKS = Path(opkit_notebooks.__file__).parent


def facts():
    return {*_python(), *_commands(), *_magics(), *_notebooks(), *_report()}


def _python():
    for module in (opkit, opkit_widgets):
        for name in module.__all__:
            label, value = f"{module.__name__}.{name}", getattr(module, name)
            yield label
            if not inspect.isclass(value):
                yield from _parameters(label, value)
                continue
            own_classes = [each for each in value.__mro__ if each.__module__.startswith("opkit")]
            for member in {member for each in own_classes for member in vars(each)}:
                if member == "__init__" or not member.startswith("_"):
                    yield f"{label}.{member}"
                    yield from _parameters(f"{label}.{member}", getattr(value, member))


def _parameters(label, function):
    if not inspect.isroutine(function):
        return
    for index, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.name.startswith("_"):
            continue
        yield f"{label} takes {parameter.name}"
        if parameter.kind is not parameter.KEYWORD_ONLY:
            yield f"{label} takes {parameter.name} at {index}"
        if parameter.default is not parameter.empty:
            yield f"{label} defaults to {parameter.name}={parameter.default!r}"


def _commands():
    context = click.Context(main)
    for name in main.list_commands(context):
        yield f"opkit {name}"
        for parameter in main.get_command(context, name).params:
            for spelling in (*parameter.opts, *parameter.secondary_opts):
                yield f"opkit {name} {spelling}"


def _magics():
    shell = InteractiveShell()
    opkit_widgets.load_ipython_extension(shell)
    for name, function in shell.magics_manager.magics["cell"].items():
        if getattr(function, "func", function).__module__.startswith("opkit"):
            yield f"%%{name}"
            yield from (f"%%{name} {flag}" for flag in re.findall(r"--\w+", function.__doc__))


def _notebooks():
    for file in NOTEBOOKS.glob("*.ipynb"):
        for cell in nbformat.read(file, as_version=4).cells:
            if "parameters" in cell.metadata.get("tags", ()):
                for node in ast.walk(ast.parse(cell.source)):
                    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                        yield f"{file.name} takes {node.id}"


def _report():
    with TemporaryDirectory() as folder:
        op = opkit.Op.new(Path(folder, "op"), args="(Tensor x)", builtin="paddle.tanh")
        (op.path / "reference.py").write_text("def numpy_reference(x):\n    return x\n")
        report = op.check(quick=True)
    yield from _keys("JSON", json.loads(report.to_json()))
    for name in ("results", "findings"):
        first = getattr(report, name)[0]
        yield from (f"Report.{name}[].{each}" for each in dir(first) if not each.startswith("_"))


def _keys(label, value):
    if isinstance(value, list):
        for item in value:
            yield from _keys(f"{label}[]", item)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield f"{label}.{key}"
            yield from _keys(f"{label}.{key}", item)


if __name__ == "__main__":
    print("\n".join(sorted(facts())))
