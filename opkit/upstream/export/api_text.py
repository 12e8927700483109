"""The text of the op's Python API, as a module that stands alone like a folder's api.py."""

import ast
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from opkit.check.case import Case
from opkit.emit.cpp_source import splice
from opkit.spec.dtypes import Array
from opkit.spec.folder import API
from opkit.upstream.export.literals import numbers, python
from opkit.upstream.export.parameters import Parameter
from opkit.upstream.export.rendering import render
from opkit.upstream.export.subject import Subject
from opkit.upstream.python_slots import parse

Example = Sequence[tuple[str, str]]
"""Statements, each with what it printed."""


@dataclass(frozen=True)
class ApiText:
    subject: Subject
    parameters: Sequence[Parameter]
    example: Example = ()
    language: str = "pycon"
    """Of the example's block. Upstream once wrote `python`."""
    has_alias_decorator: bool = True

    def module(self) -> str:
        """The folder's own is given a docstring if it has none."""
        if (own := self.subject.own_api) is None:
            return self._render("api.py")
        module = parse(own, str(self.subject.folder.path / API))
        for node in module.body:
            is_it = isinstance(node, ast.FunctionDef) and node.name == self.subject.name
            if is_it and isinstance(node, ast.FunctionDef) and not ast.get_docstring(node):
                at = module.span(node.body[0])[0]
                line = own.rfind("\n", 0, at) + 1
                if not (indent := own[line:at]).strip():
                    docstring = textwrap.indent(self._render("docstring"), indent)
                    return splice(own, [((line, line), docstring)])
        return own

    def stub(self) -> str:
        """What stands for a function that is parsed in C++."""
        return self._render("stub.py")

    def _render(self, template: str) -> str:
        return render(template, **vars(self), spec=self.subject.spec)


def example_statements(subject: Subject, parameters: Sequence[Parameter], case: Case) -> list[str]:
    statements, arguments = ["import paddle", *["_ = paddle.seed(2024)"] * subject.spec.random], []
    for each in parameters:
        value = case.args[each.arg.name]
        if each.arg.is_tensor and value is not None:
            made = [_tensor(item) for item in value] if each.arg.type.is_list else [_tensor(value)]
            code = f"[{', '.join(made)}]" if each.arg.type.is_list else made[0]
            statements.append(f"{each.name} = {code}")
        code = each.name if each.arg.is_tensor and value is not None else python(value)
        if each.default is None:
            arguments.append(code)
        elif each.arg.default is None or value != each.arg.default_value:
            arguments += [f"{each.name}={code}"] * (code != each.default)
    names = [output.name for output in subject.spec.forward.visible_outputs]
    statements.append(f"{', '.join(names)} = {subject.dotted}({', '.join(arguments)})")
    return statements + [f"print({name})" for name in names]


def _tensor(array: Array) -> str:
    is_usual = array.dtype.name in ("float32", "int64", "bool", "complex64")
    dtype = f", dtype='{array.dtype.name}'" * (not is_usual)
    return f"paddle.to_tensor({python(numbers(array))}{dtype})"
