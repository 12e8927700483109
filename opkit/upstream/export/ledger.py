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
from opkit.base.messages import Message, sentences
from opkit.spec.model import Model
from opkit.upstream import style
from opkit.upstream.cpp_slots import CppDeclaration, CppDefinition, Include, MacroLine
from opkit.upstream.export.conflicts import Conflict, clash, refuse
from opkit.upstream.export.docs.pages import OverviewRow
from opkit.upstream.export.subject import Subject
from opkit.upstream.history import History
from opkit.upstream.notes import Note
from opkit.upstream.python_slots import ListItem, PyDefinition, PyImport
from opkit.upstream.slots import File, Mention, Piece, Slot, YamlItem
from opkit.upstream.tree import OWN_FOLDER, Tree

_SLOT_CLASSES: dict[str, type[Slot]] = {
    "File": File,
    "YamlItem": YamlItem,
    "OverviewRow": OverviewRow,
    "CppDeclaration": CppDeclaration,
    "CppDefinition": CppDefinition,
    "ListItem": ListItem,
    "MacroLine": MacroLine,
    "PyDefinition": PyDefinition,
    "PyImport": PyImport,
}
"""Checkouts hold these names, and those of each slot's fields. Keep them if a class is renamed."""
_STORED_KINDS = {slot_class: kind for kind, slot_class in _SLOT_CLASSES.items()}


@dataclass(frozen=True, kw_only=True)
class _Line(Model):
    kind: str
    slot: dict[str, Any]
    digest: str


@dataclass(frozen=True, kw_only=True)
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
    """What one folder has exported into one checkout."""

    tree: Tree
    subject: Subject
    adopted: Mapping[Slot, str]
    """The digests of what was upstream's own. None of that is ever removed."""

    def __post_init__(self) -> None:
        subject, root = self.subject, self.tree.root
        self._source = str(subject.folder.path.resolve()) if subject.is_new else ""
        # A fix, a later fix and tests of a built-in may all bear the name of one op.
        if subject.origin:
            kind = digest(subject.origin.to_json(exclude_defaults=True))
        else:
            kind = "op" if subject.is_new else "tests"
        self._name = f"{subject.name}/written-{kind}"
        self.written: dict[Slot, str] = {}
        """The digest of each piece as this folder last exported it."""
        self._renamed: dict[str, str] = {}
        """By the path of its ledger, each other name under which this folder was exported."""
        self._shared: dict[Slot, str] = {}
        """The slots that other exports have written, each with the name of its op."""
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

    @property
    def record_of_mending(self) -> str:
        """The name of the file beside the ledger that lists what this folder has mended."""
        return self._name.replace("/written-", "/mended-")

    def record(self, notes: Sequence[Note]) -> None:
        """Keep the pull request and its notes, for the next export to show."""
        History.of(self.tree, notes).write(self.tree, _history_name(self._name))

    def place(self, pieces: Sequence[Piece]) -> list[Note]:
        """Write the pieces into the tree, take out those that the op no longer has, and tidy.

        Return the notes for the author. Raises `OpkitError` if something is in the way.
        """
        tree, slots = self.tree, [piece.slot for piece in pieces]
        staying = {*slots, *self.adopted, *self._shared}
        stale = [slot for slot in self.written if slot not in staying]
        present = {slot: slot.read(tree) for slot in slots + stale}
        conflicts = [
            self._conflict(slot) for slot in stale if not self._is_known(slot, present[slot])
        ]
        for slot in stale:
            if present[slot] is not None and not isinstance(slot, Mention):
                slot.write(tree, None)
        notes, written = list(self._forget_old_names()), {}
        for piece in pieces:
            piece.slot.write(tree, piece.content)
        # Only the new pieces can tell whether an old import is still needed.
        for slot in stale:
            if isinstance(slot, Mention) and not slot.is_needed(tree):
                slot.write(tree, None)
        style.tidy(tree)

        # Each piece is now as it is wanted, formatted, and is compared with what was found there.
        # If that was the kit's own text, it is replaced. If someone has edited it and the folder
        # has not changed it, the edit is put back. If both have changed it, that is a conflict.
        for slot in slots:
            if isinstance(slot, Include):
                continue  # It stays for good, as only a build could tell that nothing needs it.
            wanted, found = slot.read(tree) or "", present[slot]
            if found != wanted or slot in self.written or slot in self._shared:
                written[slot] = digest(wanted)
            if found == wanted:
                continue
            if self._is_known(slot, found):
                other = self._shared.get(slot)
                if found and other and other != self.subject.name:
                    notes.append(self._note_on_sharing(slot, other))
            elif digest(wanted) == self.written.get(slot):
                slot.write(tree, found)
                text = Message(
                    "{piece} was edited in the checkout, and is left so. It is unchecked.",
                    piece=str(slot),
                )
                notes.append(Note(text, (tree.root / slot.path,)))
            else:
                conflicts.append(self._conflict(slot))
        refuse(tree, conflicts)
        self._write(written)
        return notes

    def _note_on_sharing(self, slot: Slot, other: str) -> Note:
        return Note(
            Message(
                "{op} uses {piece} too, and now has this folder's. Check it.",
                op=other,
                piece=str(slot),
            ),
            (self.tree.root / slot.path,),
            Message(
                "{op} uses {piece} too, and would get this folder's.", op=other, piece=str(slot)
            ),
            is_lasting=True,
        )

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
        """Remove the ledgers of this folder's earlier names, and back up what is taken out.

        The folder may hold another op by now, and the checkout the only copy of the old one.
        """
        for path, op in self._renamed.items():
            self.tree.write(path, None)
            self.tree.write(_history_name(path), None)
            if diff := self.tree.diff():
                kept = self.tree.root / self.tree.keep(f"{op}/taken_out.diff", diff)
                yield Note(
                    Message(
                        "This folder was exported as {op}, which is taken out. {file} has a copy.",
                        op=op,
                        file=kept,
                    ),
                    (kept,),
                    Message(
                        "This folder was exported as {op}, which a real run takes out and "
                        "backs up.",
                        op=op,
                    ),
                    is_lasting=True,
                )

    def _is_known(self, slot: Slot, found: str | None) -> bool:
        """Return whether the slot holds what was exported or adopted, and so nobody's work."""
        if found is None:
            return slot not in self.adopted
        forms = {digest(found), digest(found.replace("\n", "\r\n"))}
        return bool(forms & {self.written.get(slot), self.adopted.get(slot)})

    def _conflict(self, slot: Slot) -> Conflict:
        if slot in self.written:
            cause = Message(
                "{piece} has changed since it was exported, and the folder would change it too.",
                piece=str(slot),
            )
        elif slot in self.adopted:
            cause = Message(
                "{piece} has changed since it was adopted, and the folder would change it too.",
                piece=str(slot),
            )
        else:
            return clash(str(slot))
        remedy = Message(
            "Carry that change into the folder and undo it in the checkout, or adopt the op afresh."
        )
        return sentences(cause, remedy)

    def _read(self, path: str) -> _Export:
        try:
            saved = _Saved.parse_json(self.tree.read(path))
            written = {
                TypeAdapter(_SLOT_CLASSES[line.kind]).validate_python(line.slot): line.digest
                for line in saved.lines
            }
        except (ValidationError, KeyError):
            raise OpkitError(
                Message(
                    "{file} is damaged. Remove it, undo that export with git, and export again.",
                    file=self.tree.root / path,
                )
            ) from None
        return _Export(path.split("/")[1], saved.source, written)

    def _write(self, written: Mapping[Slot, str]) -> None:
        lines = [
            _Line(kind=_STORED_KINDS[type(slot)], slot=asdict(slot), digest=each)
            for slot, each in written.items()
        ]
        saved = _Saved(format=1, source=self._source, lines=tuple(lines))
        self.tree.keep(self._name, f"{saved.to_json(indent=1)}\n")


def _history_name(ledger: str) -> str:
    folder, _, kind = ledger.rpartition("/written-")
    return f"{folder}/history-{kind}.json"
