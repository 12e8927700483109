"""The further keywords that an API is to take: torch's, its decorators' and the user's."""

import ast
import json
import keyword
import re
from collections.abc import Iterator, Mapping, Sequence

from opkit.base.errors import OpkitError
from opkit.spec.grammar import NAME, did_you_mean
from opkit.upstream.sink.analysis import ALIAS_DECORATORS, decorator_name
from opkit.upstream.sink.signatures import parameters_of
from opkit.upstream.sink.torch_names import has_torch, pair, torch_function
from opkit.upstream.sunk import DEFAULT_ALIASES

Aliases = dict[str, list[str]]
"""By the name of the function's parameter."""
Given = Mapping[str, str | Sequence[str]]


def choose(api: str, function: ast.FunctionDef, given: Given) -> tuple[Aliases, str]:
    """With a sentence on where they are from."""
    ours = [each.name for each in parameters_of(function)]
    own = _checked(api, ours, given)
    pairs, origin = _from_torch(api, ours)
    found: Aliases = {name: [] for name in ours}
    for name, other in (*pairs.items(), *_from_decorators(function)):
        is_taken = any(other in each for each in (ours, *found.values(), *own.values()))
        if name in found and not is_taken:
            found[name].append(other)
    aliases = {name: others for name, others in (found | own).items() if others}
    listed = ", ".join(f"{name} -> {'/'.join(others)}" for name, others in aliases.items())
    return aliases, f"Aliases: {listed or 'none'}. {origin}"


def decorator_line(aliases: Aliases) -> str:
    pairs = [json.dumps([name, *others]) for name, others in aliases.items()]
    if len(pairs) > 2 or any(others[1:] for others in aliases.values()):
        return f"@ParamAliasDecorator({json.dumps(aliases)})"
    return f"@param_{'two' if pairs[1:] else 'one'}_alias({', '.join(pairs)})"


def _from_torch(api: str, ours: list[str]) -> tuple[dict[str, str], str]:
    if not has_torch():
        return DEFAULT_ALIASES, "torch is not installed, so upstream's default mapping is used."
    if (function := torch_function(api)) is None:
        return {}, "torch has no function of this name."
    theirs = function.closest(ours)
    pairs = pair(ours, theirs)
    said = f"torch has {function.name}({', '.join(theirs).removesuffix(', *')})"
    positional = theirs[: theirs.index("*")] if theirs else ()
    if any(pairs.get(name) != other for name, other in zip(ours, positional, strict=False)):
        said += ", whose positional arguments differ: aliases mend only calls by keyword"
    return pairs, f"{said}."


def _from_decorators(function: ast.FunctionDef) -> Iterator[tuple[str, str]]:
    for node in function.decorator_list:
        if isinstance(node, ast.Call) and decorator_name(node) in ALIAS_DECORATORS:
            for argument in (*node.args, *(each.value for each in node.keywords)):
                try:
                    value = ast.literal_eval(argument)
                except ValueError:
                    raise OpkitError(
                        f"The aliases in @{ast.unparse(node)} cannot be read. Write them out there."
                    ) from None
                table = value if isinstance(value, dict) else {value[0]: value[1:]}
                yield from ((name, other) for name in table for other in table[name])


def _checked(api: str, ours: list[str], given: Given) -> Aliases:
    own = {name: [each] if isinstance(each, str) else list(each) for name, each in given.items()}
    taken = {*ours, "name", "out"}
    for name, others in own.items():
        if name not in ours:
            raise OpkitError(
                f"{api} has no parameter {name!r} to alias. {did_you_mean(name, ours)}"
            )
        for other in others:
            if not re.fullmatch(NAME, str(other)) or keyword.iskeyword(other):
                raise OpkitError(f"The alias {other!r} is no Python name. Write one as y=exponent.")
            if other in taken:
                raise OpkitError(f"{other} is a keyword of {api} already. Choose another alias.")
            taken.add(other)
    return own
