"""Keeping the parameters of the functions in reference.py in step with the op's arguments.

These functions are called by name, so the order of their parameters is left alone. A parameter is
added, removed or renamed on its own, and the defaults, annotations and comments around it stay.
"""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import replace

from opkit.base.errors import OpkitError
from opkit.source.python import parse
from opkit.source.python_parameters import ParameterList, WrittenParameter, read_parameters
from opkit.source.spans import splice
from opkit.spec.folder import REFERENCE
from opkit.spec.grammar import Arg
from opkit.spec.op_spec import OpSpec

_LEADING_PARAMETERS = {"numpy_reference": 0, "torch_reference": 0, "verify": 1, "prepare": 1}
"""How many parameters each function has before the op's arguments."""


def update_references(text: str, old: OpSpec, new: OpSpec) -> str:
    """Update each function that names all the old arguments. The check reports on any other."""
    before = {arg.python_name: arg for arg in old.call_args}
    after = {arg.python_name: arg for arg in new.call_args}
    if before.keys() == after.keys():
        return text
    try:
        module = parse(text, REFERENCE)
    except OpkitError:
        return text
    edits = []
    for node in module.body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and (
            node.name in _LEADING_PARAMETERS
        ):
            parameters = read_parameters(module, node)
            if before.keys() <= set(_names(parameters.positional + parameters.keyword_only)):
                _rename_and_remove(parameters, before, after)
                _add_missing(parameters, after, _LEADING_PARAMETERS[node.name])
                edits.append(parameters.edit())
    return splice(text, edits)


def _rename_and_remove(
    parameters: ParameterList, before: Mapping[str, Arg], after: Mapping[str, Arg]
) -> None:
    """An argument counts as renamed if a new one of the same type has taken its position."""
    written = _names(parameters.positional + parameters.keyword_only)
    renamed = {
        old: new
        for old, new in zip(before, after, strict=False)
        if old not in after and new not in written and before[old].type == after[new].type
    }
    gone = before.keys() - after.keys() - renamed.keys()
    for group in (parameters.positional, parameters.keyword_only):
        group[:] = [
            replace(each, name=renamed.get(each.name, each.name))
            for each in group
            if each.name not in gone
        ]


def _add_missing(parameters: ParameterList, args: Mapping[str, Arg], leading: int) -> None:
    """Add each new parameter right after the one that comes before it among the op's arguments."""
    group, index = parameters.positional, leading - len(parameters.positional_only)
    for name, arg in args.items():
        if name in _names(parameters.keyword_only):
            group = parameters.keyword_only
        elif name in _names(parameters.positional):
            group = parameters.positional
        else:
            earlier = group[:index]
            if group is parameters.positional:
                earlier += parameters.positional_only
            group.insert(index, _new_parameter(arg, earlier))
        index = _names(group).index(name) + 1


def _new_parameter(arg: Arg, earlier: Sequence[WrittenParameter]) -> WrittenParameter:
    """Return a parameter, with a default only if Python needs one because an earlier has one."""
    if not any(each.has_default for each in earlier):
        return WrittenParameter(arg.python_name)
    default = "None" if arg.default is None else repr(arg.default_value)
    if default.lstrip("-") in ("inf", "nan"):
        default = f'float("{default}")'
    return WrittenParameter(arg.python_name, f"={default}", has_default=True)


def _names(parameters: Sequence[WrittenParameter]) -> list[str]:
    return [each.name for each in parameters]
