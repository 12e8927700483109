"""Mending the users of an op that has gained arguments, where that takes no judgement.

A caller in Python is given each new argument's default. A kernel for other hardware is given the
parameter, and refuses any value but the default, which it would otherwise ignore in silence.
"""

import ast
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from opkit.base.messages import Message, lines, listed
from opkit.emit.signatures import kernel_signature
from opkit.source.cpp import code_of, split_arguments
from opkit.source.overloads import Overload, overloads_in
from opkit.source.python import nodes_in, parse
from opkit.source.registrations import find_registrations
from opkit.source.spans import Edit, line_at, splice
from opkit.spec.entry import Entry
from opkit.spec.grammar import Arg
from opkit.upstream.export.literals import python
from opkit.upstream.export.op.changes import ChangedEntry
from opkit.upstream.export.op.search import Search
from opkit.upstream.export.rendering import render
from opkit.upstream.notes import Note

_Item = TypeVar("_Item")
_COMPARABLE = ("bool", "int", "float", "str")
"""The kinds of attribute that C++ can compare with their defaults by `==`."""


@dataclass(frozen=True)
class PythonCall:
    """A call of an op through `_C_ops`, which passes its arguments by position."""

    line: int
    ends: tuple[int, ...]
    """Where each positional argument ends."""
    closing: int
    is_countable: bool
    """Whether it has no `*args`."""


def python_calls(text: str, path: str, entry: Entry) -> Iterator[PythonCall]:
    module = parse(text, path)
    for node in nodes_in(module.body):
        if not isinstance(node, ast.Call):
            continue
        if re.fullmatch(rf"(?:\w+\.)*_C_ops\.{entry.name}_?", ast.unparse(node.func)):
            ends = tuple(module.span(each)[1] for each in node.args)
            is_countable = not any(isinstance(each, ast.Starred) for each in node.args)
            yield PythonCall(node.lineno, ends, module.span(node)[1] - 1, is_countable)


def other_kernels(text: str, entry: Entry) -> list[Overload]:
    """Return the definitions of the functions that a file registers as an entry's kernel."""
    names = {
        each.function.rpartition("::")[2]
        for each in find_registrations(text)
        if entry.kernel and each.kernel == entry.kernel.name
    }
    return [each for name in sorted(names) for each in overloads_in(text, name) if each.body_span]


def mend_users(changes: Sequence[ChangedEntry], search: Search, own: Collection[str]) -> list[Note]:
    """Mend the files of the tree, but for the folder's `own`. The notes say what was done."""
    tree, callers, kernels = search.tree, {}, {}
    for change in (each for each in changes if each.added):
        for path in search.mentioning(f"_C_ops.{change.new.name}"):
            if path.endswith(".py") and (
                edits := list(_defaults_passed(tree.read(path), path, change))
            ):
                callers[path] = sorted({line_at(tree.read(path), span[0]) for span, _ in edits})
                tree.write(path, splice(tree.read(path), edits))
        for path in search.mentioning(change.new.kernel.name) if change.new.kernel else ():
            if path not in own and (edits := list(_parameters_added(tree.read(path), change))):
                kernels[path] = [line_at(tree.read(path), min(edits)[0][0])]
                tree.write(path, splice(tree.read(path), edits))
    headings = (
        (
            callers,
            Message("These callers now pass the default. Pass a value where the API takes one:"),
        ),
        (kernels, Message("These kernels now refuse all but the default. They were not compiled:")),
    )
    return [
        Note(
            lines(heading, *(listed(f"{path}:{n}" for n in at) for path, at in places.items())),
            tuple(tree.root / path for path in places),
            is_lasting=True,
        )
        for places, heading in headings
        if places
    ]


def _defaults_passed(text: str, path: str, change: ChangedEntry) -> Iterator[Edit]:
    added = change.added or {}
    if any(arg.type.kind in ("dtype", "place", "layout") for arg in added.values()):
        return
    for call in python_calls(text, path, change.new):
        if not call.is_countable or len(call.ends) != len(change.old.args):
            continue
        for before, args in _by_predecessor(added).items():
            values = ", ".join(python(a.default_value if a.default else None) for a in args)
            # An argument's own parentheses and a comment may stand before its comma.
            comma = re.compile(r"(?:[\s)]|#.*)*,").match(text, call.ends[before], call.closing)
            if comma:
                yield (comma.end(), comma.end()), f" {values},"
            else:
                yield (call.closing, call.closing), f", {values}"


def _parameters_added(text: str, change: ChangedEntry) -> Iterator[Edit]:
    added = list((change.added or {}).values())
    if not change.old.kernel or not all(a.type.kind in _COMPARABLE for a in added):
        return
    old, new = (kernel_signature(each).parameters for each in (change.old, change.new))
    inserted = {index: each for index, each in enumerate(new) if each not in old}
    passed = [arg for arg in added if arg.name in {each.name for each in inserted.values()}]
    for kernel in other_kernels(text, change.new):
        spans = split_arguments(code_of(text), kernel.parameters_span[0]) or []
        if not passed or len(spans) != len(old) or len(old) + len(inserted) != len(new):
            continue
        for before, parameters in _by_predecessor(inserted).items():
            at = spans[before][1]
            yield (at, at), "".join(f", {each}" for each in parameters)
        assert kernel.body_span
        at = kernel.body_span[0] + 1
        yield (at, at), "".join(_refusal_of(arg, change.new) for arg in passed)


def _refusal_of(arg: Arg, entry: Entry) -> str:
    cpp = arg.type.cpp.removeprefix("const ").removesuffix("&")
    default = f"{cpp}{arg.default}" if arg.type.is_list else arg.default
    return "\n" + render("only_default.cc", name=arg.name, default=default, op=entry.name).rstrip()


def _by_predecessor(added: dict[int, _Item]) -> dict[int, list[_Item]]:
    """Group new items by the old item that they follow, given their positions in the new list."""
    groups: dict[int, list[_Item]] = {}
    for earlier, (position, item) in enumerate(sorted(added.items())):
        groups.setdefault(position - earlier - 1, []).append(item)
    return groups
