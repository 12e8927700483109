"""Putting an op's pieces into a checkout without treading on anything that is not the kit's.

The ledger has a digest of each piece as it was last exported or adopted. With it, a piece that
differs is known to be either the kit's to update, or someone's work. The ledgers of other exports
tell which pieces two ops share, and whether this folder went in under another name.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

from pydantic import TypeAdapter, ValidationError

from opkit.base.errors import OpkitError
from opkit.base.files import digest
from opkit.spec.model import Model
from opkit.upstream import style
from opkit.upstream.cpp_slots import CppDeclaration, CppDefinition, Include
from opkit.upstream.export.conflicts import Conflict, clash, refuse
from opkit.upstream.export.docs.pages import OverviewRow
from opkit.upstream.export.subject import Subject
from opkit.upstream.history import History
from opkit.upstream.notes import Note
from opkit.upstream.python_slots import ListItem, PyDefinition, PyImport
from opkit.upstream.slots import File, Mention, Piece, Slot, YamlItem
from opkit.upstream.tree import OWN_FOLDER, Tree

_CODE = (CppDeclaration, CppDefinition, ListItem, PyDefinition, PyImport)
_KINDS: dict[str, type[Slot]] = {
    kind.__name__: kind for kind in (File, YamlItem, OverviewRow, *_CODE)
}


class _Line(Model):
    kind: str
    slot: dict[str, Any]
    digest: str


class _Saved(Model):
    format: Literal[1]
    source: str
    """The folder of a new op. A fix has none, as what it changed is not the kit's to take out."""
    lines: tuple[_Line, ...]


@dataclass(frozen=True)
class _Export:
    op: str
    source: str
    written: dict[Slot, str]


@dataclass
class Ledger:
    tree: Tree
    subject: Subject
    adopted: Mapping[Slot, str]
    """The digests of what was upstream's own. None of that is ever removed."""

    def __post_init__(self) -> None:
        subject, root = self.subject, self.tree.root
        self._source = str(subject.folder.path.resolve()) * subject.is_new
        # A fix, a later fix and tests of a built-in may all bear the name of one op.
        adoption = subject.origin and digest(subject.origin.model_dump_json())
        self._name = f"{subject.name}/written-{adoption or ('op' if subject.is_new else 'tests')}"
        self.written: dict[Slot, str] = {}
        self._renamed: dict[str, str] = {}
        self._shared: dict[Slot, str] = {}
        for file in sorted((root / OWN_FOLDER).glob("*/written-*")):
            export = self._read(path := file.relative_to(root).as_posix())
            if path == f"{OWN_FOLDER}/{self._name}":
                self.written |= export.written
            elif self._source and export.source == self._source:
                self.written |= export.written
                self._renamed[path] = export.op
            else:
                self._shared |= dict.fromkeys(export.written, export.op)
        self.history = self._resume()

    def record(self, notes: Sequence[Note]) -> None:
        """Keep the pull request and its notes, for the next export to show."""
        History.of(self.tree, notes).write(self.tree, _history_name(self._name))

    def place(self, pieces: Sequence[Piece]) -> list[Note]:
        """Gives notes. Raises `OpkitError` if something is in the way."""
        tree, slots = self.tree, [piece.slot for piece in pieces]
        staying = {*slots, *self.adopted, *self._shared}
        stale = [slot for slot in self.written if slot not in staying]
        present = {slot: slot.read(tree) for slot in slots + stale}
        problems = [
            self._problem(slot) for slot in stale if not self._is_known(slot, present[slot])
        ]
        for slot in stale:
            if present[slot] is not None and not isinstance(slot, Mention):
                slot.write(tree, None)
        notes, written = list(self._forget_old_names()), {}
        for piece in pieces:
            piece.slot.write(tree, piece.content)
        for slot in stale:
            if isinstance(slot, Mention) and not slot.is_needed(tree):
                slot.write(tree, None)
        style.tidy(tree)
        # An include stays for good, as only a build could tell that nothing else needs it.
        for slot in (each for each in slots if not isinstance(each, Include)):
            wanted, found = slot.read(tree) or "", present[slot]
            if found != wanted or slot in self.written or slot in self._shared:
                written[slot] = digest(wanted)
            if found == wanted:
                continue
            if self._is_known(slot, found):
                if found and (other := self._shared.get(slot)) not in (None, self.subject.name):
                    notes.append(
                        Note(
                            f"{other} uses {slot} too, and now has this folder's. Check it.",
                            (tree.root / slot.path,),
                            f"{other} uses {slot} too, and would get this folder's.",
                            is_lasting=True,
                        )
                    )
            elif digest(wanted) == self.written.get(slot):
                slot.write(tree, found)
                text = f"{slot} was edited in the checkout, and is left so. It is unchecked."
                notes.append(Note(text, (tree.root / slot.path,)))
            else:
                problems.append(self._problem(slot))
        refuse(tree, problems)
        self._write(written)
        return notes

    def _resume(self) -> History:
        """Give the tree the files as they were before this folder was first exported."""
        names = [*(path.removeprefix(f"{OWN_FOLDER}/") for path in self._renamed), self._name]
        histories = [History.read(self.tree, _history_name(name)) for name in names]
        history = next((each for each in histories if each.files), None) or self._inferred()
        history.resume(self.tree)
        return history

    def _inferred(self) -> History:
        """Work out a history from the ledger, for an export that has left none.

        What a fix replaced is known only to git, and is not shown without it.
        """
        undone = Tree(self.tree.root)
        for slot in self.written:
            if slot.read(undone) is None:
                continue
            if slot not in self.adopted:
                slot.write(undone, None)
            elif span := slot.find(committed := undone.committed(slot.path) or ""):
                slot.write(undone, committed[slice(*span)])
        present = Tree(self.tree.root)
        for path in undone.proposed:
            present.set_original(path, undone.after(path))
        return History.of(present, ())

    def _forget_old_names(self) -> Iterator[Note]:
        """The folder may hold another op by now, and the checkout the only copy of the old one."""
        for path, op in self._renamed.items():
            self.tree.write(path, None)
            self.tree.write(_history_name(path), None)
            if diff := self.tree.diff():
                kept = self.tree.root / self.tree.keep(f"{op}/taken_out.diff", diff)
                yield Note(
                    f"This folder was exported as {op}, which is taken out. {kept} has a copy.",
                    (kept,),
                    f"This folder was exported as {op}, which a real run takes out and backs up.",
                    is_lasting=True,
                )

    def _is_known(self, slot: Slot, found: str | None) -> bool:
        if found is None:
            return slot not in self.adopted
        forms = {digest(found), digest(found.replace("\n", "\r\n"))}
        return bool(forms & {self.written.get(slot), self.adopted.get(slot)})

    def _problem(self, slot: Slot) -> Conflict:
        if slot not in self.written and slot not in self.adopted:
            return clash(str(slot))
        since = "exported" if slot in self.written else "adopted"
        return (
            f"{slot} has changed since it was {since}, and the folder would change it too. Carry "
            "that change into the folder and undo it in the checkout, or adopt the op afresh."
        )

    def _read(self, path: str) -> _Export:
        try:
            saved = _Saved.model_validate_json(self.tree.read(path))
            written = {
                TypeAdapter(_KINDS[line.kind]).validate_python(line.slot): line.digest
                for line in saved.lines
            }
        except (ValidationError, KeyError):
            raise OpkitError(
                f"{self.tree.root / path} is damaged. Remove it, undo that export with git, and "
                "export again."
            ) from None
        return _Export(path.split("/")[1], saved.source, written)

    def _write(self, written: Mapping[Slot, str]) -> None:
        lines = [
            _Line(kind=type(slot).__name__, slot=asdict(slot), digest=each)
            for slot, each in written.items()
        ]
        saved = _Saved(format=1, source=self._source, lines=tuple(lines))
        self.tree.keep(self._name, f"{saved.model_dump_json(indent=1)}\n")


def _history_name(ledger: str) -> str:
    folder, _, kind = ledger.rpartition("/written-")
    return f"{folder}/history-{kind}.json"
