"""The text of the op's Python API, as a module that stands alone like a folder's api.py."""

import ast
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from opkit.check.examples import Case
from opkit.source.python import parse
from opkit.source.spans import splice
from opkit.spec.dtypes import Array
from opkit.spec.folder import API
from opkit.upstream.export.api.parameters import ApiParameter, further_parameters
from opkit.upstream.export.literals import numbers, python
from opkit.upstream.export.rendering import render
from opkit.upstream.export.subject import Subject

Example = Sequence[tuple[str, str]]
"""Statements, each with what it printed."""


@dataclass(frozen=True)
class ApiText:
    subject: Subject
    parameters: Sequence[ApiParameter]
    example: Example = ()
    language: str = "pycon"
    """Of the example's block. Upstream once wrote `python`."""
    has_alias_decorator: bool = True

    def module(self) -> str:
        """The folder's own functions are given docstrings if they have none."""
        if (own := self.subject.own_api) is None:
            return self._render("api.py")
        module, name, edits = parse(own, str(self.subject.folder.path / API)), self.subject.name, []
        for each, template in ((name, "docstring"), (f"{name}_", "in_place_docstring")):
            if (function := self.subject.own_function(each)) and not ast.get_docstring(function):
                at = module.span(function.body[0])[0]
                lead = own[own.rfind("\n", 0, at) + 1 : at]
                # The body may begin on the line of the `def`.
                start, indent = ("\n", "    ") if lead.strip() else ("", lead)
                docstring = textwrap.indent(self._render(template), indent)
                edits.append(((at - len(lead) * (not start), at), start + docstring + indent))
        return splice(own, edits)

    def stub(self) -> str:
        """What stands for a function that is parsed in C++."""
        return self._render("stub.py")

    def _render(self, template: str) -> str:
        further = further_parameters(self.subject)
        return render(template, **vars(self), spec=self.subject.spec, further=further)


def example_statements(
    subject: Subject, parameters: Sequence[ApiParameter], case: Case
) -> list[str]:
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
        elif subject.own_api or each.arg.default is None or value != each.arg.default_value:
            arguments += [f"{each.name}={code}"] * (code != each.default)
    names = [output.name for output in subject.spec.forward.visible_outputs]
    statements.append(f"{', '.join(names)} = {subject.dotted}({', '.join(arguments)})")
    return statements + [f"print({name})" for name in names]


def _tensor(array: Array) -> str:
    is_usual = array.dtype.name in ("float32", "int64", "bool", "complex64")
    dtype = f", dtype='{array.dtype.name}'" * (not is_usual)
    return f"paddle.to_tensor({python(numbers(array))}{dtype})"
