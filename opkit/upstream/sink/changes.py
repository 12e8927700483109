"""The edits that sink a function, made in memory."""

import ast
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import yaml

from opkit.base.errors import OpkitError
from opkit.base.messages import Message, sentences
from opkit.source.python import Module, parse
from opkit.spec.grammar import join, parse_args
from opkit.upstream.notes import Note
from opkit.upstream.python_slots import PyDefinition
from opkit.upstream.sink import cpp, follow_ups, imports, stub
from opkit.upstream.sink.aliases import Aliases
from opkit.upstream.sink.analysis import Scenario, Sinkable
from opkit.upstream.sink.finder import ApiDefinition
from opkit.upstream.sink.signatures import is_default
from opkit.upstream.slots import YamlItem
from opkit.upstream.sunk import API_INFO, DOCS, DOCS_DECORATOR, SunkApi
from opkit.upstream.tree import Tree

_ARGS_LINES = re.compile(r"^( +)args *:.*(?:\n\1 +\S.*)*", re.MULTILINE)


def why_too_old(tree: Tree) -> Message | None:
    """Return why nothing can be sunk in this checkout, or None if it is new enough."""
    remedy = Message("Writing needs a newer checkout: update it to upstream's develop.")
    for path in (API_INFO, DOCS):
        if not tree.has(path):
            return sentences(
                Message("{checkout} has no {path}.", checkout=tree.root, path=path), remedy
            )
    for node in parse(tree.read(DOCS), DOCS).body:
        if isinstance(node, ast.FunctionDef) and node.name == DOCS_DECORATOR and node.args.args[1:]:
            problem = Message(
                "In {path}, {function} takes strings and is no decorator yet.",
                path=DOCS,
                function=DOCS_DECORATOR,
            )
            return sentences(problem, remedy)
    return None


def move_function(
    tree: Tree, api: Sinkable, found: ApiDefinition, names: Sequence[str], aliases: Aliases
) -> list[Note]:
    """Make every edit, and return what is left to a person. `names` are the API's dotted names."""
    keywords = {each.name: [each.name, *aliases.get(each.name, ())] for each in api.parameters}
    sunk = _as_sunk(api, found, names, keywords)
    if sunk.docs_slot.read(tree):
        raise OpkitError(
            Message(
                "{path} has a {name} already. Remove it, or use a Python decorator.",
                path=DOCS,
                name=sunk.name,
            )
        )
    home = parse(tree.read(found.path), found.path)
    sunk.entry_slot.write(tree, sunk.entry)
    sunk.docs_slot.write(tree, stub.stub_text(api, aliases))
    imports.supply(tree, stub.signature(api), found, home)
    PyDefinition(found.path, found.name).write(tree, None)
    sunk.import_slot.add(tree)
    imports.drop_unused(tree, home)
    if api.scenario is not Scenario.ALIASES_ONLY:
        cpp.write(tree, api, keywords)

    notes = list(follow_ups.logic_to_port(tree, api))
    if api.scenario is not Scenario.MAPPER:
        notes += _move_defaults(tree, api)
    notes += follow_ups.callers_to_check(tree, api)
    notes += _back_up(tree, found, home)
    notes += follow_ups.helpers_to_remove(tree, home)
    notes += map(Note, follow_ups.changes_of_behaviour(api))
    notes.append(Note(Message("Rebuild Paddle, and run the tests of {api}.", api=found.name)))
    return [replace(note, is_lasting=True) for note in notes]


def _as_sunk(
    api: Sinkable,
    found: ApiDefinition,
    names: Sequence[str],
    keywords: Mapping[str, Sequence[str]],
) -> SunkApi:
    # The parser goes by the op's names, so the function's own name may become an alias too.
    aliases = {
        each.arg.name: [name for name in keywords[each.parameter.name] if name != each.arg.name]
        for each in api.bindings
        if each.parameter
    }
    sunk = SunkApi(api.op.name, names, found.path, [each.name for each in api.op.args], aliases)
    if api.scenario is Scenario.PRE_PROCESS:
        args = join(each.arg.name for each in cpp.needed_bindings(api))
        return replace(sunk, pre_process=f"{cpp.function_name(api)}({args})")
    if api.scenario is Scenario.MAPPER:
        return replace(sunk, mapper=cpp.function_name(api))
    return sunk


def _move_defaults(tree: Tree, api: Sinkable) -> list[Note]:
    """Give the op the function's defaults, since the generated parser knows only the op's."""
    wanted = {each.arg.name: each.default for each in api.bindings if each.default is not None}
    notes = []
    for entry in api.op.entries:
        args = parse_args(yaml.safe_load(entry.mapping)["args"])
        changed = [a for a in args if a.name in wanted and not is_default(wanted[a.name], a)]
        if changed:
            new = [replace(a, default=wanted[a.name]) if a in changed else a for a in args]
            _write_args(tree, YamlItem(entry.path, entry.name), f"({join(new)})")
        for arg in changed:
            if arg.default is not None:
                text = Message(
                    "The default of {arg} in {path} goes from {old} to the function's {new}. Check "
                    "the callers of the op that leave it out.",
                    arg=arg.name,
                    path=entry.path,
                    old=arg.default,
                    new=wanted[arg.name],
                )
                notes.append(Note(text))
    return notes


def _write_args(tree: Tree, slot: YamlItem, args: str) -> None:
    if re.search(r": | #", args):  # Without quotes, YAML would read a key or a comment there.
        args = yaml.safe_dump(args, default_style="'", width=2**20).strip()
    entry = slot.read(tree) or ""
    slot.write(tree, _ARGS_LINES.sub(lambda found: f"{found[1]}args : {args}", entry))


def _back_up(tree: Tree, found: ApiDefinition, home: Module) -> list[Note]:
    """Keep a copy of the function if git could not bring it back, and say so."""
    span = home.find_definition(found.name)
    function = home.text[slice(*span)] if span else ""
    if (tree.root / ".git").exists() and function in (tree.committed(found.path) or ""):
        return []
    copy = tree.root / tree.keep(f"{found.name}/before_sinking.py", f"{function}\n")
    text = Message(
        "{function} is in no commit as it stands, so {file} keeps a copy.",
        function=found.name,
        file=copy,
    )
    dry_run_text = Message(
        "{function} is in no commit as it stands, so a real run would back it up.",
        function=found.name,
    )
    return [Note(text, (copy,), dry_run_text)]
