"""Keeping the parameters of the functions in reference.py in step with the op's arguments.

These functions are called by name, so the order of their parameters is left alone. A parameter is
added, removed or renamed on its own, and the defaults, annotations and comments around it stay.
"""

import libcst as cst

from opkit.spec.grammar import Arg
from opkit.spec.op_spec import OpSpec

_LEADING_PARAMETERS = {"numpy_reference": 0, "torch_reference": 0, "verify": 1, "prepare": 1}
"""How many parameters each function has before the op's arguments."""

Arguments = dict[str, Arg]


def update_references(text: str, old: OpSpec, new: OpSpec) -> str:
    """Update each function that names all the old arguments. The check reports on any other."""
    before = {arg.python_name: arg for arg in old.call_args}
    after = {arg.python_name: arg for arg in new.call_args}
    if before.keys() == after.keys():
        return text
    try:
        module = cst.parse_module(text)
    except (cst.ParserSyntaxError, UnicodeError):
        return text
    body = [
        _update_function(statement, before, after)
        if isinstance(statement, cst.FunctionDef) and statement.name.value in _LEADING_PARAMETERS
        else statement
        for statement in module.body
    ]
    return module.with_changes(body=body).code


def _update_function(
    function: cst.FunctionDef, before: Arguments, after: Arguments
) -> cst.FunctionDef:
    listed = function.params
    written = _names([*listed.params, *listed.kwonly_params])
    if not before.keys() <= set(written):
        return function
    renamed = {
        old: new
        for old, new in zip(before, after, strict=False)
        if old not in after and new not in written and before[old].type == after[new].type
    }
    gone = before.keys() - after.keys() - renamed.keys()
    positional, keyword = (
        [_renamed(each, renamed) for each in group if each.name.value not in gone]
        for group in (listed.params, listed.kwonly_params)
    )
    group, index = positional, _LEADING_PARAMETERS[function.name.value] - len(listed.posonly_params)
    for name, arg in after.items():
        if name in _names(keyword):
            group = keyword
        elif name in _names(positional):
            group = positional
        else:
            group.insert(index, _new_parameter(arg, group[:index]))
        index = _names(group).index(name) + 1
    _lay_out(function, positional, keyword)
    star = listed.star_arg
    if isinstance(star, cst.ParamStar) and not keyword:
        star = cst.MaybeSentinel.DEFAULT  # A bare * must be followed by something.
    updated = listed.with_changes(params=positional, kwonly_params=keyword, star_arg=star)
    return function.with_changes(params=updated)


def _names(parameters: list[cst.Param]) -> list[str]:
    return [parameter.name.value for parameter in parameters]


def _renamed(parameter: cst.Param, names: dict[str, str]) -> cst.Param:
    name = parameter.name.value
    return parameter.with_changes(name=cst.Name(names.get(name, name)))


def _new_parameter(arg: Arg, earlier: list[cst.Param]) -> cst.Param:
    """Python allows no parameter without a default after one that has a default."""
    name = cst.Name(arg.python_name)
    if not any(parameter.default for parameter in earlier):
        return cst.Param(name)
    default = "None" if arg.default is None else repr(arg.default_value)
    if default.lstrip("-") in ("inf", "nan"):
        default = f'float("{default}")'
    tight = cst.SimpleWhitespace("")
    return cst.Param(
        name, default=cst.parse_expression(default), equal=cst.AssignEqual(tight, tight)
    )


def _lay_out(
    function: cst.FunctionDef, positional: list[cst.Param], keyword: list[cst.Param]
) -> None:
    """Put right the commas of the two lists, on one line or with a line for each parameter."""
    listed, opening = function.params, function.whitespace_before_params
    has_more = listed.star_kwarg or (isinstance(listed.star_arg, cst.Param) and not keyword)
    last_group = keyword or positional
    for group in (positional, keyword):
        for index, parameter in enumerate(group):
            is_last = group is last_group and index == len(group) - 1 and not has_more
            if isinstance(opening, cst.ParenthesizedWhitespace):
                indent = cst.SimpleWhitespace("") if is_last else opening.last_line
                group[index] = _ending_its_line(parameter, indent)
            elif is_last and isinstance(_gap_after(parameter), cst.SimpleWhitespace):
                group[index] = parameter.with_changes(comma=cst.MaybeSentinel.DEFAULT)


def _gap_after(parameter: cst.Param) -> cst.BaseParenthesizableWhitespace:
    if isinstance(parameter.comma, cst.Comma):
        return parameter.comma.whitespace_after
    return parameter.whitespace_after_param


def _ending_its_line(parameter: cst.Param, next_indent: cst.SimpleWhitespace) -> cst.Param:
    gap = _gap_after(parameter)
    if not isinstance(gap, cst.ParenthesizedWhitespace):
        gap = cst.ParenthesizedWhitespace(indent=True)
    comma = cst.Comma(whitespace_after=gap.with_changes(last_line=next_indent))
    return parameter.with_changes(comma=comma, whitespace_after_param=cst.SimpleWhitespace(""))
