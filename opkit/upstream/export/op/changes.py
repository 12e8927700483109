"""What a fix changes that other code relies on: an op's arguments, and functions' parameters."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from opkit.base.files import CPP_SUFFIXES
from opkit.source.cpp import find_definitions
from opkit.source.overloads import Overload, overloads_in
from opkit.source.reach import registered_kernels
from opkit.spec.entry import Entry
from opkit.spec.grammar import Arg
from opkit.upstream.export.op.entries import parse_entry
from opkit.upstream.export.subject import Subject
from opkit.upstream.slots import YamlItem
from opkit.upstream.tree import Tree


@dataclass(frozen=True)
class ChangedEntry:
    """An entry whose arguments or outputs are no longer what they were."""

    slot: YamlItem
    old: Entry
    new: Entry
    forward: Entry
    """The op's forward entry, which has the defaults of its gradients' attributes too."""

    @property
    def added(self) -> dict[int, Arg] | None:
        """The new arguments by position. It is None unless they have defaults, and are all."""
        old = {arg.name for arg in self.old.args}
        added = {
            index: self.forward.arg(arg.name) or arg
            for index, arg in enumerate(self.new.args)
            if arg.name not in old
        }
        kept = [arg for arg in self.new.args if arg.name in old]
        if _typed(kept) != _typed(self.old.args) or self.old.output != self.new.output:
            return None
        return added if all(map(self._may_be_left_out, added.values())) else None

    @property
    def is_rearranged(self) -> bool:
        """Whether a call with the right number of arguments may still be wrong."""
        old, new = ([arg.name for arg in each.args] for each in (self.old, self.new))
        is_reordered = [name for name in old if name in new] != [n for n in new if n in old]
        outputs = [[out.name for out in each.visible_outputs] for each in (self.old, self.new)]
        return is_reordered or outputs[0] != outputs[1]

    def _may_be_left_out(self, arg: Arg) -> bool:
        return arg.default is not None or arg.name in self.new.optional

    def fits(self, count: int) -> bool:
        """Return whether a call with so many arguments is right, where defaults may be left out."""
        args = self.new.args
        is_unaffected = _typed(args[:count]) == _typed(self.old.args[:count])
        has_defaults = all(arg.default is not None for arg in args[count:])
        return count == len(args) or (count < len(args) and is_unaffected and has_defaults)


def _typed(args: Iterable[Arg]) -> list[object]:
    return [(arg.name, arg.type) for arg in args]


def changed_entries(subject: Subject, tree: Tree) -> Iterator[ChangedEntry]:
    """Yield the entries that differ from upstream's, or from what an earlier export wrote."""
    adopted = subject.origin.entries if subject.origin else {}
    for entry in subject.spec.entries:
        if entry.name not in adopted:
            continue
        slot = YamlItem(adopted[entry.name].path, entry.name)
        for text in (tree.original(slot.path) or "", tree.before(slot.path) or ""):
            if span := slot.find(text):
                old = parse_entry(slot, text[slice(*span)], entry)
                if (_typed(old.args), old.output) != (_typed(entry.args), entry.output):
                    yield ChangedEntry(slot, old, entry, subject.spec.forward)
                    break


@dataclass(frozen=True)
class ChangedDefinition:
    """A function or a class of upstream's whose text the pull request changes, or removes."""

    name: str
    gone: tuple[Overload, ...]
    """The parameter lists that it had, and has no longer."""


def changed_definitions(tree: Tree) -> list[ChangedDefinition]:
    gone: dict[str, list[Overload]] = {}
    for path in tree.whole:
        if not path.endswith(CPP_SUFFIXES):
            continue
        old, new = tree.original(path) or "", tree.after(path) or ""
        staying = {new[slice(*each.span)] for each in find_definitions(new)}
        names = [
            each.name for each in find_definitions(old) if old[slice(*each.span)] not in staying
        ]
        for name in dict.fromkeys(names):
            gone.setdefault(name, []).extend(_lost_overloads(old, new, name))
    return [ChangedDefinition(name, tuple(overloads)) for name, overloads in gone.items()]


def lost_kernels(tree: Tree) -> dict[str, list[str]]:
    """Return the kernels that the pull request no longer registers, by the file that did."""
    paths = [path for path in tree.whole if path.endswith((".cc", ".cu"))]
    lost = {}
    for path in paths:
        # A registration may have moved to another file for the same device.
        others = [each for each in paths if each.endswith(path[-3:])]
        kept = {k for each in others for k in registered_kernels(each, tree.after(each) or "")}
        if kernels := registered_kernels(path, tree.original(path) or "") - kept:
            lost[path] = sorted(kernels)
    return lost


def _lost_overloads(old: str, new: str, name: str) -> list[Overload]:
    """Return those of which the new text has fewer, as it does if one specialisation changed."""
    remaining = [(each.function, each.types) for each in overloads_in(new, name)]
    lost = []
    for each in overloads_in(old, name):
        if (each.function, each.types) in remaining:
            remaining.remove((each.function, each.types))
        else:
            lost.append(each)
    return lost
