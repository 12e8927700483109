"""Writing a notebook cell into a file, without undoing what was done since the cell last ran.

People rerun cells all the time, and mean nothing new by it. So a cell that has been run before
gives way to an edit made in an editor, and to a signature that the form has saved since. A cell
that is new or changed is meant, and is written; what it replaces is copied first.
"""

import ast
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path, PurePosixPath

from opkit.authoring.backups import BACKUPS, earlier_texts, keep_copy, keep_for_a_while
from opkit.authoring.definitions import DefinitionPlace, definitions_named
from opkit.authoring.journal import Journal, cell_digest
from opkit.authoring.saved_text import SavedText
from opkit.base.errors import OpkitError
from opkit.base.files import digest
from opkit.base.messages import Message, listed
from opkit.base.writing import write_if_changed
from opkit.emit import sources
from opkit.emit.signatures import kernel_signature
from opkit.source.bodies import all_bodies, block_of, find_bodies, find_slip
from opkit.source.cpp import find_functions, with_comment
from opkit.source.registrations import find_registrations
from opkit.source.spans import Span, line_at, splice
from opkit.spec.folder import INFER_META, REFERENCE, OpFolder
from opkit.spec.op_spec import OpSpec


class WriteOutcome(Enum):
    WRITTEN = auto()
    EDITED_ELSEWHERE = auto()
    """The file was left as someone had edited it."""
    SIGNATURE_CHANGED = auto()
    """The file was left, because the cell has the signature that the op had before."""
    RENAMED = auto()
    """Nothing was written, because the file has another name since the op was renamed."""
    RESTORED = auto()
    """The file had lost the function, so the body went into the last text that had it."""


@dataclass(frozen=True)
class CellWrite:
    """What came of writing a cell into a file."""

    file: Path
    outcome: WriteOutcome = WriteOutcome.WRITTEN
    backup: Path | None = None
    """The copy of replaced text that no cell had written."""


def write_source(folder: Path, name: str, cell: str, *, force: bool = False) -> CellWrite:
    """Make `cell` the whole of the file `name`."""
    file, journal, spec = _file_in(folder, name), Journal.read(folder), _spec_of(folder)
    if not file.exists() and not force and (new_name := journal.renamed_to(name, cell)):
        return CellWrite(folder / new_name, WriteOutcome.RENAMED)
    saved, cell = SavedText.read(file), SavedText(cell).text
    record, signature = journal.record_of(name, saved.text), _signature_digest(spec, name, cell)
    backup = None
    # Only text that differs can be lost. It is an editor's if no cell wrote it and it is no
    # skeleton. A cell that has run before gives way to that, and to a newer signature.
    if file.is_file() and saved.text.rstrip() != cell.rstrip():
        is_edited = digest(saved.text) != record.text and saved.text != _skeleton(spec, name)
        if journal.has_run(name, cell) and not force:
            is_older = record.cells.get(cell_digest(cell)) != signature
            if is_older and _declarations(name, cell) != _declarations(name, saved.text):
                return CellWrite(file, WriteOutcome.SIGNATURE_CHANGED)
            if is_edited:
                return CellWrite(file, WriteOutcome.EDITED_ELSEWHERE)
        backup = _back_up(folder, file, saved, is_edited=is_edited)
    write_if_changed(file, saved.saving(cell))
    record.own_all(name, cell)
    record.add_cell(cell, signature)
    journal.write(folder)
    return CellWrite(file, backup=backup)


def write_body(
    folder: Path, name: str, function: str, cell: str, *, force: bool = False
) -> CellWrite:
    """Make `cell` the body of `function` in the file `name`, and leave the rest as it is."""
    file, journal = _file_in(folder, name), Journal.read(folder)
    saved, skeleton = SavedText.read(file), _skeleton(_spec_of(folder), name)
    record, block = journal.record_of(name, saved.text), block_of(SavedText(cell).text)
    before, outcome, backup = saved.text, WriteOutcome.WRITTEN, None
    # A file loses its function when the cell is run without --body. One that is still a file of
    # other InferMeta functions is someone's work, and stays.
    holds_others = name == INFER_META and "namespace" in before
    if file.is_file() and function not in before and not holds_others:
        earlier = [*earlier_texts(folder, file), skeleton or ""]
        before = next((text for text in earlier if find_bodies(text, function)), before)
        outcome = WriteOutcome.RESTORED
    span = _body_span(file, before, function)
    present = before[slice(*span)]
    if outcome is WriteOutcome.RESTORED:
        backup = _back_up(folder, file, saved, is_edited=digest(saved.text) != record.text)
    elif present != block and present not in all_bodies(skeleton or ""):
        is_edited = digest(present) not in record.bodies
        if is_edited and journal.has_run(name, cell) and not force:
            return CellWrite(file, WriteOutcome.EDITED_ELSEWHERE)
        backup = _back_up(folder, file, saved, is_edited=is_edited)
    text = splice(before, [(span, block)])
    write_if_changed(file, saved.saving(text))
    if before == skeleton:
        record.own_all(name, text)
    else:
        record.follow(before, text)
        from_cells = {*record.bodies, digest(block)}
        record.bodies = [digest(body) for body in all_bodies(text) if digest(body) in from_cells]
    record.add_cell(cell, "")
    journal.write(folder)
    return CellWrite(file, outcome, backup)


def write_definition(
    folder: Path, place: DefinitionPlace, cell: str, *, force: bool = False
) -> CellWrite:
    """Make `cell` one function or class of a file, and leave the rest as it is."""
    file, journal = _file_in(folder, place.file), Journal.read(folder)
    saved, cell = SavedText.read(file), SavedText(cell).text.strip()
    _refuse_other_than_definition(place, cell)
    record, span = journal.record_of(place.file, saved.text), _definition_span(place, saved.text)
    present, backup = saved.text[slice(*span)], None
    if present != cell:
        is_edited = digest(present) not in record.definitions
        if is_edited and journal.has_run(place.file, cell) and not force:
            return CellWrite(file, WriteOutcome.EDITED_ELSEWHERE)
        backup = _back_up(folder, file, saved, is_edited=is_edited)
    text = splice(saved.text, [(span, cell)])
    write_if_changed(file, saved.saving(text))
    record.follow(saved.text, text)
    record.add_definition(cell)
    record.add_cell(cell, "")
    journal.write(folder)
    return CellWrite(file, backup=backup)


def load_definition(folder: Path, place: DefinitionPlace) -> str:
    """Return a definition for a cell to hold, and record that it does."""
    text, journal = SavedText.read(_file_in(folder, place.file)).text, Journal.read(folder)
    definition = text[slice(*_definition_span(place, text))]
    record = journal.record_of(place.file, text)
    record.add_definition(definition)
    record.add_cell(definition, "")
    journal.write(folder)
    return definition


def _definition_span(place: DefinitionPlace, text: str) -> Span:
    """Return a definition's span, with the comment above it and all of its first line."""
    start, end = definitions_named(place.file, text, place.name)[place.index].span
    return with_comment(text, (text.rfind("\n", 0, start) + 1, end))


def _refuse_other_than_definition(place: DefinitionPlace, cell: str) -> None:
    """A rerun replaces the definition alone, so anything beside it would be written twice."""
    if slip := find_slip(cell):
        raise OpkitError(
            Message(
                "Line {line} of the C++: {problem}. Nothing was written.",
                line=slip.line,
                problem=slip.message,
            )
        )
    is_one = len(definitions_named(place.file, cell, place.name)) == 1
    if not is_one or _definition_span(place, cell) != (0, len(cell)):
        raise OpkitError(
            Message(
                "The cell must hold the whole definition of {name}, and nothing else. Nothing was "
                "written. With one %, the magic loads it. Put any helper inside it, or in {file}.",
                name=place.name,
                file=place.file,
            )
        )


def load_source(folder: Path, name: str, text: str) -> None:
    """Record that a cell now holds the file's `text`, so that running it unchanged is a rerun."""
    _file_in(folder, name)
    journal = Journal.read(folder)
    journal.record_of(name, text).add_cell(text, _signature_digest(_spec_of(folder), name, text))
    journal.write(folder)


def _file_in(folder: Path, name: str) -> Path:
    relative = PurePosixPath(name)
    if relative.is_absolute() or ".." in relative.parts or not relative.name:
        raise OpkitError(
            Message(
                "{name!r} is not inside the op folder. Give a path such as {example}.",
                name=name,
                example=REFERENCE,
            )
        )
    return folder / relative


def _body_span(file: Path, text: str, function: str) -> Span:
    if slip := find_slip(text):
        raise OpkitError(
            Message(
                "{file}:{line}: {problem}, so the end of {function} cannot be found. "
                "Nothing was written. Mend the file in an editor, or in a cell without --body.",
                file=file,
                line=slip.line,
                problem=slip.message,
                function=function,
            )
        )
    spans = find_bodies(text, function)
    if not spans:
        raise OpkitError(
            Message(
                "{file} does not define {function}. Write the whole file first.",
                file=file,
                function=function,
            )
        )
    if len(spans) > 1:
        lines = listed(str(line_at(text, start)) for start, _ in spans)
        raise OpkitError(
            Message(
                "{file} defines {function} more than once, at lines {lines}, so it is not "
                "known which body to replace. Nothing was written. Remove all but one, or "
                "leave out --body.",
                file=file,
                function=function,
                lines=lines,
            )
        )
    return spans[0]


def _back_up(folder: Path, file: Path, saved: SavedText, *, is_edited: bool) -> Path | None:
    """Copy text that is about to be replaced. Return the copy if it holds an editor's work."""
    if is_edited:
        return keep_copy(folder / BACKUPS, file, saved.raw)
    keep_for_a_while(folder, file, saved.raw)
    return None


def _spec_of(folder: Path) -> OpSpec | None:
    try:
        return OpFolder.open(folder).spec
    except OpkitError:
        return None  # A cell may be what mends op.yaml, and a compat test has no op.


def _skeleton(spec: OpSpec | None, name: str) -> str | None:
    return sources.skeletons(spec).get(name) if spec else None


def _signature_digest(spec: OpSpec | None, name: str, text: str) -> str:
    """Return a digest that changes when a save would rewrite `text` as the file `name`."""
    if spec is None:
        return ""
    # A skeleton has just the names, parameters and dtypes that its file must agree with.
    if skeleton := _skeleton(spec, name):
        return digest(skeleton)
    signatures = map(kernel_signature, spec.kernel_entries.values())
    return digest(*(str(each) for each in signatures if each.function in text))


def _declarations(name: str, text: str) -> set[object]:
    """Return the parts of a file that a save rewrites: its signatures and its registrations."""
    if name == REFERENCE:
        try:
            functions = [node for node in ast.parse(text).body if isinstance(node, ast.FunctionDef)]
        except (SyntaxError, ValueError):
            return set()
        return {(function.name, ast.dump(function.args)) for function in functions}
    heads: set[object] = {(f.name, f.parameters) for f in find_functions(text) if f.body_span}
    return heads | {(each.kernel, frozenset(each.cpp_types)) for each in find_registrations(text)}
