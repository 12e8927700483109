"""The edits that sink a function, made in memory."""

import ast
import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import replace

import yaml

from opkit.errors import OpkitError
from opkit.spec.grammar import join
from opkit.upstream.python_slots import PyDefinition, parse
from opkit.upstream.sink import cpp, imports, stub
from opkit.upstream.sink.aliases import Aliases
from opkit.upstream.sink.analysis import MODE_DECORATORS, Sinkable, decorator_name
from opkit.upstream.sink.source import Definition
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
    tree: Tree, api: Sinkable, found: Definition, names: Sequence[str], aliases: Aliases
) -> list[str]:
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
    notes = [*_porting(api), *(_callers(tree, api) if api.scenario == 3 else _defaults(tree, api))]
    if helpers := imports.unused_helpers(tree, found.path, home):
        notes.append(f"{found.path} no longer uses {join(helpers)}. Remove what nothing imports.")
    return [*notes, *_losses(api), f"Rebuild Paddle, and run the tests of {found.name}."]


def _defaults(tree: Tree, api: Sinkable) -> Iterator[str]:
    """The generated parser knows only the op's defaults, so they become the function's."""
    if not (changed := {b.arg.name: b.default for b in api.bindings if b.needs_default}):
        return
    args = [replace(each, default=changed.get(each.name, each.default)) for each in api.op.args]
    slot, value = YamlItem(api.op.entry.path, api.op.entry.name), f"({join(args)})"
    if re.search(r": | #", value):
        value = yaml.safe_dump(value, default_style="'", width=2**20).strip()
    line = r"^( +)args *:.*(?:\n\1 +\S.*)*"
    entry = re.sub(line, lambda m: f"{m[1]}args : {value}", slot.read(tree) or "", flags=re.M)
    slot.write(tree, entry)
    for old in api.op.args:
        if old.name in changed and old.default is not None:
            yield (
                f"The default of {old.name} in {slot.path} goes from {old.default} to the "
                f"function's {changed[old.name]}. Check the callers of the op that leave it out."
            )
    if "inconsistent" in slot.path:
        yield f"Give the same defaults to {slot.name} in static_ops.yaml."


def _porting(api: Sinkable) -> Iterator[str]:
    if api.has_logic:
        texts = dict.fromkeys([api.dynamic.quoted(), api.static.quoted()])
        yield (
            f"Port this to both forms of {cpp.function_name(api)} in {cpp.STEMS[api.scenario]}.cc, "
            f"at {cpp.MARK}. Until then every call throws.\n"
            + "\nIn the static graph:\n".join(textwrap.indent(each, "    ") for each in texts)
        )
    tensors = [each for each in api.op.args if each.is_tensor]
    if api.scenario == 3 and any(t.type.is_list or t.name in api.op.optional for t in tensors):
        yield "Compare how the mapper takes optional tensors and lists with its generated call."


def _callers(tree: Tree, api: Sinkable) -> Iterator[str]:
    call = f"_C_ops.{api.op.name}("
    files = [file for top in ("python", "test") for file in (tree.root / top).rglob("*.py")]
    paths = [file.relative_to(tree.root).as_posix() for file in files if file.is_file()]
    if callers := sorted(path for path in paths if call in tree.read(path)):
        more = f" and {len(callers) - _MOST_CALLERS} more" * (len(callers) > _MOST_CALLERS)
        yield (
            f"{call}...) now takes the function's parameters. Mend its calls in "
            f"{join(callers[:_MOST_CALLERS])}{more}."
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
    yield "Tests of the legacy static graph, and of errors that Python raised, may need mending."
