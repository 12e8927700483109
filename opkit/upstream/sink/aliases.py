"""The further keywords that an API is to take: torch's, its decorators' and the user's."""

import ast
import json
import keyword
import re
from collections.abc import Iterator, Mapping, Sequence

from opkit.base.errors import OpkitError
from opkit.base.messages import Message, listed, sentences
from opkit.infer.torch_names import has_torch, pair_parameters, torch_function
from opkit.spec.grammar import NAME, did_you_mean
from opkit.upstream.sink.analysis import ALIAS_DECORATORS, decorator_name
from opkit.upstream.sink.signatures import HANDLED_FOR_EVERY_API, parameters_of
from opkit.upstream.sunk import DEFAULT_ALIASES

Aliases = dict[str, list[str]]
"""The further keywords for each parameter, by the name that the function has for it."""
GivenAliases = Mapping[str, str | Sequence[str]]
"""The aliases as the user gives them: one for a parameter, or several."""


def choose_aliases(
    api: str, function: ast.FunctionDef, given: GivenAliases
) -> tuple[Aliases, Message]:
    """Return the aliases, and sentences that list them and say where they are from.

    What the user gives for a parameter replaces what torch and the decorators have for it.
    """
    ours = [each.name for each in parameters_of(function)]
    chosen = _checked(api, ours, given)
    pairs, origin = _from_torch(api, ours)
    taken = {*ours, *(other for others in chosen.values() for other in others)}
    found: Aliases = {name: [] for name in ours}
    for name, other in (*pairs.items(), *_from_decorators(function)):
        if name in found and other not in taken:
            found[name].append(other)
            taken.add(other)
    aliases = {name: others for name, others in (found | chosen).items() if others}
    return aliases, sentences(_listing(aliases), origin)


def decorator_line(aliases: Aliases) -> str:
    """Return the simplest of upstream's decorators that can give these aliases."""
    pairs = [json.dumps([name, *others]) for name, others in aliases.items()]
    if len(pairs) > 2 or any(len(others) > 1 for others in aliases.values()):
        return f"@ParamAliasDecorator({json.dumps(aliases)})"
    decorator = "param_two_alias" if len(pairs) == 2 else "param_one_alias"
    return f"@{decorator}({', '.join(pairs)})"


def _listing(aliases: Aliases) -> Message:
    if not aliases:
        return Message("Aliases: none.")
    pairs = listed(f"{name} -> {'/'.join(others)}" for name, others in aliases.items())
    return Message("Aliases: {aliases}.", aliases=pairs)


def _from_torch(api: str, ours: list[str]) -> tuple[dict[str, str], Message]:
    """Return torch's name for each of our parameters, and a sentence on what torch has."""
    if not has_torch():
        origin = Message("torch is not installed, so upstream's default mapping is used.")
        return DEFAULT_ALIASES, origin
    function = torch_function(api)
    if function is None:
        return {}, Message("torch has no function of this name.")
    theirs = function.closest_overload(ours)
    pairs = pair_parameters(ours, theirs)
    signature = f"{function.name}({', '.join(theirs).removesuffix(', *')})"
    positional = theirs[: theirs.index("*")] if theirs else ()
    if any(pairs.get(name) != other for name, other in zip(ours, positional, strict=False)):
        return pairs, Message(
            "torch has {signature}, whose positional arguments differ: aliases mend only calls by "
            "keyword.",
            signature=signature,
        )
    return pairs, Message("torch has {signature}.", signature=signature)


def _from_decorators(function: ast.FunctionDef) -> Iterator[tuple[str, str]]:
    """Yield each parameter that a decorator gives an alias, with that alias."""
    for node in function.decorator_list:
        if not (isinstance(node, ast.Call) and decorator_name(node) in ALIAS_DECORATORS):
            continue
        for argument in (*node.args, *(each.value for each in node.keywords)):
            try:
                value = ast.literal_eval(argument)
            except ValueError:
                raise OpkitError(
                    Message(
                        "The aliases in @{decorator} cannot be read. Write them out there.",
                        decorator=ast.unparse(node),
                    )
                ) from None
            # A decorator takes either {"x": ["input"]} or ["x", "input"].
            table = value if isinstance(value, dict) else {value[0]: value[1:]}
            yield from ((name, other) for name in table for other in table[name])


def _checked(api: str, ours: list[str], given: GivenAliases) -> Aliases:
    """Return the user's aliases as lists. Raises `OpkitError` if one cannot be used."""
    chosen = {name: [each] if isinstance(each, str) else list(each) for name, each in given.items()}
    taken = {*ours, *HANDLED_FOR_EVERY_API}
    for name, others in chosen.items():
        if name not in ours:
            problem = Message("{api} has no parameter {name!r} to alias.", api=api, name=name)
            raise OpkitError(sentences(problem, did_you_mean(name, ours)))
        for other in others:
            if not re.fullmatch(NAME, str(other)) or keyword.iskeyword(other):
                raise OpkitError(
                    Message(
                        "The alias {alias!r} is no Python name. Write one as y=exponent.",
                        alias=other,
                    )
                )
            if other in taken:
                raise OpkitError(
                    Message(
                        "{alias} is a keyword of {api} already. Choose another alias.",
                        alias=other,
                        api=api,
                    )
                )
            taken.add(other)
    return chosen
