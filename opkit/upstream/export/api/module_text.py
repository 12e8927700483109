"""The text of the op's Python API, as a module that stands alone like a folder's api.py."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass

from opkit.check.examples import Case
from opkit.source.python import parse
from opkit.source.python_edits import add_docstrings
from opkit.spec.dtypes import Array
from opkit.spec.folder import API
from opkit.upstream.export.api.parameters import ExportedParameter, further_parameters
from opkit.upstream.export.literals import numbers, python
from opkit.upstream.export.rendering import render
from opkit.upstream.export.subject import Subject

Example = Sequence[tuple[str, str]]
"""Statements, each with what it printed."""

_INFERRED_DTYPES = ("float32", "int64", "bool", "complex64")
"""paddle.to_tensor gives these to Python's numbers without being told."""


@dataclass(frozen=True)
class ApiText:
    subject: Subject
    parameters: Sequence[ExportedParameter]
    example: Example = ()
    language: str = "pycon"
    """The language of the example's code block. Upstream once wrote `python`."""
    has_alias_decorator: bool = True
    dtype_conversion: str = "convert_np_dtype_to_dtype_"
    """What paddle.framework calls the function that makes a dtype of a name."""

    def module(self) -> str:
        """Return the module. The folder's own functions are given docstrings if they have none."""
        subject = self.subject
        if subject.own_api is None:
            return self._render("api.py")
        templates = {subject.name: "docstring", f"{subject.name}_": "in_place_docstring"}
        docstrings = {}
        for name, template in templates.items():
            function = subject.own_function(name)
            if function and not ast.get_docstring(function):
                docstrings[function] = self._render(template)
        return add_docstrings(parse(subject.own_api, str(subject.folder.path / API)), docstrings)

    def stub(self) -> str:
        """Return what stands in _paddle_docs.py for a function that is parsed in C++."""
        return self._render("stub.py")

    def _render(self, template: str) -> str:
        further = further_parameters(self.subject)
        return render(template, **vars(self), spec=self.subject.spec, further=further)


def example_statements(
    subject: Subject, parameters: Sequence[ExportedParameter], case: Case
) -> list[str]:
    """Return the statements of a docstring's example, which calls the API on one case."""
    statements = ["import paddle"]
    if subject.spec.random:
        statements.append("_ = paddle.seed(2024)")
    arguments = []
    for each in parameters:
        value = case.args[each.arg.name]
        if each.arg.is_tensor and value is not None:
            if each.arg.type.is_list:
                statements.append(f"{each.name} = [{', '.join(map(_tensor, value))}]")
            else:
                statements.append(f"{each.name} = {_tensor(value)}")
            code = each.name
        else:
            code = python(value)
        if each.default is None:
            arguments.append(code)
            continue
        is_ops_default = each.arg.default is not None and value == each.arg.default_value
        # An api.py may have another default than the op's.
        if code != each.default and (subject.own_api or not is_ops_default):
            arguments.append(f"{each.name}={code}")
    names = [output.name for output in subject.spec.forward.visible_outputs]
    statements.append(f"{', '.join(names)} = {subject.dotted}({', '.join(arguments)})")
    return statements + [f"print({name})" for name in names]


def _tensor(array: Array) -> str:
    values = python(numbers(array))
    if array.dtype.name in _INFERRED_DTYPES:
        return f"paddle.to_tensor({values})"
    return f"paddle.to_tensor({values}, dtype='{array.dtype.name}')"
