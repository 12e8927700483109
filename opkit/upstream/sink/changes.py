"""The edits that sink a function, made in memory."""

import ast
import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import replace

import yaml

from opkit.base.errors import OpkitError
from opkit.source.python import Module, parse
from opkit.spec.grammar import join, parse_args
from opkit.upstream.notes import Note
from opkit.upstream.python_slots import PyDefinition
from opkit.upstream.sink import cpp, imports, stub
from opkit.upstream.sink.aliases import Aliases
from opkit.upstream.sink.analysis import MODE_DECORATORS, Sinkable, decorator_name
from opkit.upstream.sink.signatures import is_default
from opkit.upstream.sink.source import ApiDefinition
from opkit.upstream.slots import YamlItem
from opkit.upstream.sunk import API_INFO, DOCS, DOCS_DECORATOR, SunkApi
from opkit.upstream.tree import Tree

_MOST_CALLERS = 12


def obstacle(tree: Tree) -> str:
    """Why nothing can be sunk in this checkout, if so."""
    remedy = "Writing needs a newer checkout: update it to upstream's develop."
    for path in (API_INFO, DOCS):
        if not tree.has(path):
            return f"{tree.root} has no {path}. {remedy}"
    for node in parse(tree.read(DOCS), DOCS).body:
        if isinstance(node, ast.FunctionDef) and node.name == DOCS_DECORATOR and node.args.args[1:]:
            return f"In {DOCS}, {DOCS_DECORATOR} takes strings and is no decorator yet. {remedy}"
    return ""


def make(
    tree: Tree, api: Sinkable, found: ApiDefinition, names: Sequence[str], aliases: Aliases
) -> list[Note]:
    """Returns what is left to a person."""
    keywords = {each.name: [each.name, *aliases.get(each.name, ())] for each in api.parameters}
    name = cpp.function_name(api)
    sunk = SunkApi(
        api.op.name,
        names,
        found.path,
        [each.name for each in api.op.args],
        {
            each.arg.name: [k for k in keywords[each.parameter.name] if k != each.arg.name]
            for each in api.bindings
            if each.parameter
        },
        pre_process=f"{name}({join(b.arg.name for b in cpp.involved(api))})" * (api.scenario == 2),
        mapper=name * (api.scenario == 3),
    )
    if sunk.docs_slot.read(tree):
        raise OpkitError(f"{DOCS} has a {sunk.name} already. Remove it, or use a Python decorator.")
    home = parse(tree.read(found.path), found.path)
    sunk.entry_slot.write(tree, sunk.entry)
    sunk.docs_slot.write(tree, stub.stub_text(api, aliases))
    imports.supply(tree, stub.signature(api), found, home)
    PyDefinition(found.path, found.name).write(tree, None)
    sunk.import_slot.add(tree)
    imports.drop_unused(tree, found.path, home)
    if api.scenario > 1:
        cpp.write(tree, api, keywords)
    notes = list(_porting(tree, api))
    if api.scenario < 3:
        notes += map(Note, _defaults(tree, api))
    notes += [*_callers(tree, api), *_kept(tree, found, home)]
    if helpers := imports.unused_helpers(tree, found.path, home):
        text = f"{found.path} no longer uses {join(helpers)}. Remove what nothing imports."
        notes.append(Note(text, (tree.root / found.path,)))
    notes += map(Note, [*_losses(api), f"Rebuild Paddle, and run the tests of {found.name}."])
    return [replace(note, is_lasting=True) for note in notes]


def _defaults(tree: Tree, api: Sinkable) -> Iterator[str]:
    """The generated parser knows only the op's defaults, so they become the function's."""
    wanted = {each.arg.name: each.default for each in api.bindings if each.default is not None}
    for entry in api.op.entries:
        args = parse_args(yaml.safe_load(entry.mapping)["args"])
        changed = [a for a in args if a.name in wanted and not is_default(wanted[a.name], a)]
        if changed:
            new = [replace(a, default=wanted[a.name]) if a in changed else a for a in args]
            _write_args(tree, YamlItem(entry.path, entry.name), f"({join(new)})")
        for old in (each for each in changed if each.default is not None):
            yield (
                f"The default of {old.name} in {entry.path} goes from {old.default} to the "
                f"function's {wanted[old.name]}. Check the callers of the op that leave it out."
            )


def _write_args(tree: Tree, slot: YamlItem, value: str) -> None:
    if re.search(r": | #", value):
        value = yaml.safe_dump(value, default_style="'", width=2**20).strip()
    line = re.compile(r"^( +)args *:.*(?:\n\1 +\S.*)*", re.MULTILINE)
    slot.write(tree, line.sub(lambda found: f"{found[1]}args : {value}", slot.read(tree) or ""))


def _porting(tree: Tree, api: Sinkable) -> Iterator[Note]:
    if api.has_logic:
        function, path = cpp.function_name(api), f"{cpp.STEMS[api.scenario]}.cc"
        logic = textwrap.indent(api.quoted, "    ")
        yield Note(
            f"Port this to {function} in {path}, at each {cpp.MARK}. Until then every call "
            f"throws.\n{logic}",
            (tree.root / path,),
            f"After a real run, port this to {function} in {path}, at each {cpp.MARK}. Until then "
            f"every call throws.\n{logic}",
            marker=cpp.MARK,
        )


def _kept(tree: Tree, found: ApiDefinition, home: Module) -> Iterator[Note]:
    """A function that git could not bring back."""
    span = PyDefinition(found.path, found.name).find(home.text)
    text = home.text[slice(*span)] if span else ""
    if text not in (tree.committed(found.path) or "") or not (tree.root / ".git").exists():
        kept = tree.root / tree.keep(f"{found.name}/before_sinking.py", f"{text}\n")
        yield Note(
            f"{found.name} is in no commit as it stands, so {kept} keeps a copy.",
            (kept,),
            f"{found.name} is in no commit as it stands, so a real run would back it up.",
        )


def _callers(tree: Tree, api: Sinkable) -> Iterator[Note]:
    if api.scenario == 1:
        return
    call = f"_C_ops.{api.op.name}("
    files = [file for top in ("python", "test") for file in (tree.root / top).rglob("*.py")]
    paths = [file.relative_to(tree.root).as_posix() for file in files if file.is_file()]
    if callers := sorted(path for path in paths if call in tree.read(path)):
        more = f" and {len(callers) - _MOST_CALLERS} more" * (len(callers) > _MOST_CALLERS)
        change = "takes the function's parameters" if api.scenario == 3 else "is pre-processed"
        listed = callers[:_MOST_CALLERS]
        yield Note(
            f"{call}...) now {change}. Check its calls in {join(listed)}{more}.",
            tuple(tree.root / path for path in listed),
        )


def _losses(api: Sinkable) -> Iterator[str]:
    if api.static.logic and not api.has_logic:
        yield "These checks of the static graph are dropped:\n" + textwrap.indent(
            "\n".join(map(ast.unparse, api.static.logic)), "    "
        )
    for name in map(decorator_name, api.function.decorator_list):
        if name in MODE_DECORATORS:
            yield f"@{name} is gone, so the static graph now runs {api.op.name} itself."
    if api.scenario < 3 and api.bindings[len(api.parameters) :]:
        extra = api.bindings[len(api.parameters)].arg.name
        yield f"A `name` given by position now lands on the op's `{extra}`. Pass it by keyword."
    positional = [each.arg for each in api.function.args.args]
    for name in ("name", "out"):
        later = positional[positional.index(name) + 1 :] if name in positional else []
        if moved := [each for each in later if each not in ("name", "out")]:
            yield f"`{name}` takes no position now, so calls that give `{moved[0]}` by one change."
    yield "Tests of the legacy static graph, and of errors that Python raised, may need mending."
