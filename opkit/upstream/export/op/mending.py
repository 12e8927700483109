"""Mending the users of an op that has gained arguments, where that takes no judgement.

A caller in Python is given each new argument's default. A kernel for other hardware is given the
parameter, and refuses any value but the default, which it would otherwise ignore in silence. The
op's entry for the static graph is given the argument.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from opkit.base.files import digest
from opkit.base.messages import Message, lines
from opkit.emit.signatures import kernel_signature
from opkit.source.cpp import code_of, split_arguments
from opkit.source.overloads import Overload, overloads_in
from opkit.source.registrations import find_registrations
from opkit.source.spans import Edit, line_at, splice
from opkit.spec.entry import Entry
from opkit.spec.grammar import Arg
from opkit.upstream import style
from opkit.upstream.export.literals import python
from opkit.upstream.export.op.changes import ChangedEntry
from opkit.upstream.export.op.entries import updated_text
from opkit.upstream.export.op.entry_users import python_calls, twins
from opkit.upstream.export.op.search import CPP, FoundEntry, TreeSearch, Use
from opkit.upstream.export.rendering import render
from opkit.upstream.notes import Note
from opkit.upstream.tree import OWN_FOLDER

_Item = TypeVar("_Item")
_COMPARABLE = ("bool", "int", "float", "str")
"""The kinds of attribute that C++ can compare with their defaults by `==`."""


@dataclass
class Mender:
    """What one folder's exports have mended in one checkout.

    A file that nobody has touched since is put back and mended afresh, so that it follows a default
    that has changed, or an attribute that is gone. A record has the digest of each such file.
    """

    search: TreeSearch
    record: str
    """The record's name among the files that the kit keeps in the checkout."""

    def __post_init__(self) -> None:
        self._tree = self.search.tree
        self._untouched: set[str] = set()

    def undo(self) -> None:
        tree = self._tree
        for line in (tree.before(f"{OWN_FOLDER}/{self.record}") or "").splitlines():
            as_mended, _, path = line.partition(" ")
            if path in tree.whole and digest(tree.before(path) or "") == as_mended:
                tree.write(path, tree.original(path))

    def mend(self, changes: Sequence[ChangedEntry], own: Collection[str]) -> list[Note]:
        """Mend the tree, but for the folder's `own` files. The notes say what was done."""
        callers: list[Use] = []
        kernels: list[Use] = []
        entries: list[Use] = []
        for change in (each for each in changes if each.added):
            name = change.new.name
            for path, text in self.search.texts_with(f"_C_ops.{name}", (".py",)).items():
                callers += self._edit(path, list(_defaults_passed(text, path, change)))
            if change.new.kernel:
                for path, text in self.search.texts_with(change.new.kernel.name, CPP).items():
                    edits = [] if path in own else list(_parameters_added(text, change))
                    kernels += self._edit(path, edits)[:1]
            for twin in list(twins(change, self.search)):
                path = twin.slot.path
                entries += self._edit(path, list(_followed(self._tree.read(path), twin, change)))
        if callers or kernels:
            style.tidy(self._tree)
        self._write_record()
        done = (
            (callers, Message("These callers now pass the default. Pass the API's value, if any:")),
            (kernels, Message("These kernels now refuse all but the default. None was compiled:")),
            (entries, Message("The op's other entries have the new arguments too:")),
        )
        return [self._note(heading, uses) for uses, heading in done if uses]

    def _edit(self, path: str, edits: Sequence[Edit]) -> list[Use]:
        """Make the edits, and return where they are."""
        if not edits:
            return []
        text = self._tree.read(path)
        if text == self._tree.original(path):
            self._untouched.add(path)
        self._tree.write(path, splice(text, edits))
        return [Use(path, line) for line in sorted({line_at(text, at) for (at, _), _ in edits})]

    def _write_record(self) -> None:
        rows = [f"{digest(self._tree.read(path))} {path}\n" for path in sorted(self._untouched)]
        if rows:
            self._tree.keep(self.record, "".join(rows))
        else:
            self._tree.write(f"{OWN_FOLDER}/{self.record}", None)

    def _note(self, heading: str, uses: Sequence[Use]) -> Note:
        files = tuple(dict.fromkeys(self._tree.root / use.path for use in uses))
        return Note(lines(heading, *(use.place for use in uses)), files, is_lasting=True)


def _followed(text: str, twin: FoundEntry, change: ChangedEntry) -> Iterator[Edit]:
    """Yield the edit that gives another entry of the op each change to a key that they shared."""
    span = twin.slot.find(text)
    if twin.entry is None or span is None or twin.entry.name != change.new.name:
        return
    if twin.entry.args == change.old.args:
        merged = _merged(twin.entry.to_dict(), change.old.to_dict(), change.new.to_dict())
        yield span, updated_text(twin.slot, text[slice(*span)], type(twin.entry).parse(merged))


def _merged(own: dict[str, Any], old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    merged = dict(own)
    for key, value in new.items():
        if own.get(key) == old.get(key):
            merged[key] = value
        elif all(isinstance(each.get(key), dict) for each in (own, old, new)):
            merged[key] = _merged(own[key], old[key], value)
    return merged


def _registered_definitions(text: str, entry: Entry) -> list[Overload]:
    """Return the definitions of the functions that a file registers as an entry's kernel."""
    names = {
        each.function.rpartition("::")[2]
        for each in find_registrations(text)
        if entry.kernel and each.kernel == entry.kernel.name
    }
    return [each for name in sorted(names) for each in overloads_in(text, name) if each.body_span]


def _defaults_passed(text: str, path: str, change: ChangedEntry) -> Iterator[Edit]:
    added = change.added or {}
    if any(arg.type.kind in ("dtype", "place", "layout") for arg in added.values()):
        return
    for call in python_calls(text, path, change.new):
        if not call.is_countable or len(call.ends) != len(change.old.args):
            continue
        for before, args in _by_predecessor(added).items():
            values = ", ".join(map(_python_default, args))
            # An argument's own parentheses and a comment may stand before its comma.
            comma = re.compile(r"(?:[\s)]|#.*\n)*,").match(text, call.ends[before], call.closing)
            if comma:
                yield (comma.end(), comma.end()), f" {values},"
            else:
                yield (call.closing, call.closing), f", {values}"


def _python_default(arg: Arg) -> str:
    value = arg.default_value if arg.default else None
    # Rounded to a C++ float, 1e-5 would be written as 9.999999747378752e-06.
    return python(float(str(np.float32(value))) if arg.type.cpp == "float" else value)


def _parameters_added(text: str, change: ChangedEntry) -> Iterator[Edit]:
    added = list((change.added or {}).values())
    if not change.old.kernel or not all(a.type.kind in _COMPARABLE for a in added):
        return
    old, new = (kernel_signature(each).parameters for each in (change.old, change.new))
    inserted = {index: each for index, each in enumerate(new) if each not in old}
    passed = [arg for arg in added if arg.name in {each.name for each in inserted.values()}]
    for kernel in _registered_definitions(text, change.new):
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
    default = arg.default
    if arg.type.is_list:
        default = f"{cpp}{default}"
    elif cpp == "float":
        default = f"static_cast<float>({default})"  # As a double, 1e-5 is another number.
    return "\n" + render("only_default.cc", name=arg.name, default=default, op=entry.name).rstrip()


def _by_predecessor(added: dict[int, _Item]) -> dict[int, list[_Item]]:
    """Group new items by the old item that they follow, given their positions in the new list."""
    groups: dict[int, list[_Item]] = {}
    for earlier, (position, item) in enumerate(sorted(added.items())):
        groups.setdefault(position - earlier - 1, []).append(item)
    return groups
