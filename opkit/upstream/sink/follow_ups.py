"""What is left to a person once a function has been sunk: to port, to check and to tidy."""

import ast
import textwrap
from collections.abc import Iterator

from opkit.base.messages import Message, lines, listed, sentences
from opkit.source.python import Module
from opkit.upstream.notes import Note
from opkit.upstream.sink import cpp, imports
from opkit.upstream.sink.analysis import MODE_DECORATORS, Scenario, Sinkable, decorator_name
from opkit.upstream.sink.signatures import HANDLED_FOR_EVERY_API
from opkit.upstream.tree import Tree

_MOST_CALLERS_SHOWN = 12
_INDENT = "    "


def logic_to_port(tree: Tree, api: Sinkable) -> Iterator[Note]:
    if not api.has_logic:
        return
    function, path = cpp.function_name(api), f"{cpp.STEMS[api.scenario]}.cc"
    text = Message(
        "Port this to {function} in {path}, at each {mark}. Until then every call throws.",
        function=function,
        path=path,
        mark=cpp.MARK,
    )
    dry_run_text = Message(
        "After a real run, port this to {function} in {path}, at each {mark}. Until then every "
        "call throws.",
        function=function,
        path=path,
        mark=cpp.MARK,
    )
    code = textwrap.indent(api.code, _INDENT)
    yield Note(lines(text, code), (tree.root / path,), lines(dry_run_text, code), marker=cpp.MARK)


def files_still_to_port(tree: Tree) -> Iterator[Note]:
    """Yield a note for each file in which some sunk API has logic that nobody has ported."""
    for stem in cpp.STEMS.values():
        path = f"{stem}.cc"
        if cpp.MARK in (tree.after(path) or ""):
            text = Message("{path} still has logic to port, at {mark}.", path=path, mark=cpp.MARK)
            yield Note(text, (tree.root / path,))


def callers_to_check(tree: Tree, api: Sinkable) -> Iterator[Note]:
    """Yield a note on the other code that calls the op, as that goes through the new C++ too."""
    if api.scenario is Scenario.ALIASES_ONLY:
        return
    files = [file for top in ("python", "test") for file in (tree.root / top).rglob("*.py")]
    paths = [file.relative_to(tree.root).as_posix() for file in files if file.is_file()]
    callers = sorted(path for path in paths if f"_C_ops.{api.op.name}(" in tree.read(path))
    if not callers:
        return
    if api.scenario is Scenario.MAPPER:
        change = Message("_C_ops.{op}(...) now takes the function's parameters.", op=api.op.name)
    else:
        change = Message("_C_ops.{op}(...) now is pre-processed.", op=api.op.name)
    shown, others = callers[:_MOST_CALLERS_SHOWN], callers[_MOST_CALLERS_SHOWN:]
    if others:
        request = Message(
            "Check its calls in {files} and {count} more.", files=listed(shown), count=len(others)
        )
    else:
        request = Message("Check its calls in {files}.", files=listed(shown))
    yield Note(sentences(change, request), tuple(tree.root / path for path in shown))


def helpers_to_remove(tree: Tree, home: Module) -> Iterator[Note]:
    """Yield a note on the helpers that only the function used. `home` is its module as it was."""
    if helpers := imports.unused_helpers(tree, home):
        text = Message(
            "{path} no longer uses {helpers}. Remove what nothing imports.",
            path=home.path,
            helpers=listed(helpers),
        )
        yield Note(text, (tree.root / home.path,))


def changes_of_behaviour(api: Sinkable) -> Iterator[Message]:
    """Yield each way in which a caller can tell the generated binding from the function."""
    if api.static.logic and not api.has_logic:
        checks = "\n".join(map(ast.unparse, api.static.logic))
        yield lines(
            Message("These checks of the static graph are dropped:"),
            textwrap.indent(checks, _INDENT),
        )
    for name in map(decorator_name, api.function.decorator_list):
        if name in MODE_DECORATORS:
            yield Message(
                "@{decorator} is gone, so the static graph now runs {op} itself.",
                decorator=name,
                op=api.op.name,
            )
    if api.scenario is not Scenario.MAPPER and len(api.bindings) > len(api.parameters):
        yield Message(
            "A `name` given by position now lands on the op's `{arg}`. Pass it by keyword.",
            arg=api.bindings[len(api.parameters)].arg.name,
        )
    positional = [each.arg for each in api.function.args.args]
    for name in HANDLED_FOR_EVERY_API:
        later = positional[positional.index(name) + 1 :] if name in positional else []
        if moved := [each for each in later if each not in HANDLED_FOR_EVERY_API]:
            yield Message(
                "`{parameter}` takes no position now, so calls that give `{moved}` by one change.",
                parameter=name,
                moved=moved[0],
            )
    yield Message(
        "Tests of the legacy static graph, and of errors that Python raised, may need mending."
    )
