"""An export from start to end: what goes where, and what is left to the author."""

import ast
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from opkit.base.errors import OpkitError
from opkit.base.messages import Message, listed, sentences, template
from opkit.base.results import Progress, ignore_progress
from opkit.check.examples import ExampleSource
from opkit.check.folder import check_folder
from opkit.check.options import CheckOptions
from opkit.check.results import CheckedOp
from opkit.spec.folder import OpFolder
from opkit.spec.origin import ORIGIN
from opkit.spec.sources import SPEC
from opkit.upstream.checkout import Checkout
from opkit.upstream.export.contents import ExportContents
from opkit.upstream.export.custom import plan_custom_export
from opkit.upstream.export.destinations import Destinations, tree_with_test
from opkit.upstream.export.docs.pages import page_pieces
from opkit.upstream.export.docs.writeups import RFCS, Writeups
from opkit.upstream.export.ledger import Ledger
from opkit.upstream.export.pull_request import PullRequest
from opkit.upstream.export.subject import Subject
from opkit.upstream.export.tests.files import usual_test_file
from opkit.upstream.export.verdicts import verdict_on_check
from opkit.upstream.notes import Note
from opkit.upstream.patch import Proposal, Verification
from opkit.upstream.tree import OWN_FOLDER, Tree
from opkit.upstream.unfinished import undo_unfinished


@dataclass(frozen=True)
class _DraftWording:
    """What the notes say about one of the texts that the author is to finish."""

    finished: str
    """A template of {file}."""
    not_written: Message


_RFC = _DraftWording(
    template("The RFC has no TODO left. Read it once more: {file}"),
    Message("A real run also drafts the RFC."),
)
_DESCRIPTION = _DraftWording(
    template("The pull request's text has no TODO left. Read it once more: {file}"),
    Message("A real run also drafts the pull request's text."),
)


@dataclass
class _Planned:
    """What the destinations have added to an export so far."""

    trees: list[Tree] = field(default_factory=list)
    ledgers: list[Ledger] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    verifications: list[Verification] = field(default_factory=list)


def plan_export(
    folder: OpFolder, to: Destinations, *, verify: bool, progress: Progress = ignore_progress
) -> Proposal:
    """Return the export, of which nothing is written yet. Raises `OpkitError` or `BuildError`."""
    if folder.spec.is_custom:
        return plan_custom_export(folder, to, verify=verify, progress=progress)
    subject = Subject.of(folder)
    _refuse_unfit(subject, to)
    for root in filter(None, (to.docs, to.community)):
        undo_unfinished(root)
    checkout = Checkout.open(to.paddle) if to.paddle else None
    planned = _Planned()
    with closing(ExampleSource(folder)) as examples:
        progress(Message("building"))
        contents = ExportContents(subject, examples, progress)
        contents.require_built()
        request = PullRequest(contents, checkout) if checkout else None
        if request:
            request.refuse_clashes()
        # The check comes first, as the failures that it shrinks go into the tests.
        checked = check_folder(folder, CheckOptions(), progress) if verify and request else None
        progress(Message("writing tests"))
        if request:
            _add_pull_request(planned, request, checked)
        if to.docs:
            _add_pages(planned, contents, to.docs.resolve())
        if to.unittest:
            _add_plain_test(planned, contents, to.unittest.absolute())
        _add_writeups(planned, contents, request, to.community, checked)
        planned.notes += dict.fromkeys(contents.notes)
        planned.notes += _unwritten_docs(subject, to, request)
        if to.unittest and subject.is_new and subject.spec.defined_entries:
            text = Message(
                "{file} needs a Paddle that was built with {op}.", file=to.unittest, op=subject.name
            )
            planned.notes.append(Note(text))
    earlier_notes = [note for ledger in planned.ledgers for note in ledger.history.notes]
    _repeat_lasting_notes(planned)
    for ledger in planned.ledgers:
        ledger.record(planned.notes)
    return Proposal(
        subject.name,
        _summary(subject, planned.trees, checkout),
        planned.trees,
        planned.notes,
        planned.verifications if verify else (),
        earlier_notes,
    )


def _refuse_unfit(subject: Subject, to: Destinations) -> None:
    if to.module:
        raise OpkitError(
            Message(
                "Only a custom op has a module of its own. Leave that out for {op}.",
                op=subject.name,
            )
        )
    if not any(vars(to).values()):
        raise OpkitError(
            Message("Say where to export: --to a Paddle checkout, or as one --unittest file.")
        )
    if to.paddle and subject.origin and subject.name not in subject.origin.entries:
        raise OpkitError(
            Message(
                "{folder} was adopted as {old_name}, and is now called {name}. For a fix, give it "
                "that name again. For a new op, remove its {file}.",
                folder=subject.folder.path,
                old_name=next(iter(subject.origin.entries)),
                name=subject.name,
                file=ORIGIN,
            )
        )
    if not subject.is_new and (to.docs or to.community):
        raise OpkitError(
            Message("Paddle has {op} already, so it needs no page and no RFC.", op=subject.name)
        )
    if to.community and not (to.community / RFCS).is_dir():
        raise OpkitError(
            Message(
                "{community} is no checkout of PaddlePaddle/community: it needs {rfcs}/. Name "
                "the top folder of one.",
                community=to.community,
                rfcs=RFCS,
            )
        )


def _add_pull_request(planned: _Planned, request: PullRequest, checked: CheckedOp | None) -> None:
    planned.notes += request.plan()
    planned.trees.append(request.tree)
    planned.ledgers.append(request.ledger)
    if checked:
        before = request.contents.original_check
        planned.verifications.append(
            Verification(Message("check"), partial(verdict_on_check, checked, before))
        )
    planned.verifications += request.verifications()


def _add_pages(planned: _Planned, contents: ExportContents, docs: Path) -> None:
    tree = Tree(docs)
    pieces = list(page_pieces(contents.subject, contents.parameters, tree))
    ledger = Ledger(tree, contents.subject, {})
    planned.notes += ledger.place(pieces)
    planned.trees.append(tree)
    planned.ledgers.append(ledger)


def _add_plain_test(planned: _Planned, contents: ExportContents, file: Path) -> None:
    test = contents.plain_test
    tree, path = tree_with_test(file, test.subject.name, str(test))
    runner = contents.test_runner(None if test.api else contents.api)
    planned.trees.append(tree)
    planned.verifications.append(
        Verification(Message("plain test"), partial(runner.test, tree.read(path), file.name))
    )


def _add_writeups(
    planned: _Planned,
    contents: ExportContents,
    request: PullRequest | None,
    community: Path | None,
    checked: CheckedOp | None,
) -> None:
    """Draft the RFC and the pull request's text, with a note that asks for each to be finished."""
    name = contents.subject.name
    test_file = request.test_file if request else usual_test_file(name)
    writeups = Writeups(contents, test_file)
    if community:
        tree = Tree(community.resolve())
        path = writeups.write_rfc(tree, RFCS)
        tree.set_original(path, None)
        planned.trees.append(tree)
        planned.notes.append(_note_on_draft(tree, path, _RFC))
    if request:
        path = writeups.write_description(request.tree, checked)
        planned.notes.append(_note_on_draft(request.tree, path, _DESCRIPTION))
        if contents.subject.is_new and not community:
            path = writeups.write_rfc(request.tree, f"{OWN_FOLDER}/{name}")
            planned.notes.append(_note_on_draft(request.tree, path, _RFC))


def _note_on_draft(tree: Tree, path: str, wording: _DraftWording) -> Note:
    file = tree.root / path
    if "TODO" in tree.read(path):
        text = Message("Write the parts marked TODO in {file}", file=file)
    else:
        text = Message(wording.finished, file=file)
    if tree.before(path) is None:
        return Note(text, (file,), wording.not_written)
    return Note(text, (file,))


def _unwritten_docs(
    subject: Subject, to: Destinations, request: PullRequest | None
) -> Iterator[Note]:
    """Yield a note for each part of the documentation that only the author can write."""
    api, function = subject.spec.api, subject.own_function(subject.name)
    spec_file = subject.folder.path / SPEC
    if request and subject.is_new and not (function and ast.get_docstring(function)):
        text = Message(
            "The docstring does not say what the arguments mean. Say so in the checkout."
        )
        files = (request.tree.root / request.docstring_file,)
        if request.tree.is_continued:
            yield Note(text, files)
        else:
            later = Message("After a real run, say in the docstring what the arguments mean.")
            yield Note(text, files, later)
        if not api.summary:
            text = Message(
                "The docstring has no first line. Give one under `api: summary` in {file}.",
                file=SPEC,
            )
            yield Note(text, (spec_file,))
    if to.docs and not api.summary_cn:
        text = Message(
            "The page has no summary in Chinese. Give one under `api: summary_cn` in {file}.",
            file=SPEC,
        )
        yield Note(text, (spec_file,))


def _repeat_lasting_notes(planned: _Planned) -> None:
    for ledger in planned.ledgers:
        said = {note.id for note in planned.notes}
        lasting = ledger.history.lasting_notes(ledger.tree)
        planned.notes += [note for note in lasting if note.id not in said]


def _summary(subject: Subject, trees: Sequence[Tree], checkout: Checkout | None) -> Message:
    if subject.is_new:
        wording = template("{op}: a new op, for {places}")
    elif subject.origin:
        wording = template("{op}: a fix, for {places}")
    else:
        wording = template("{op}: tests of a built-in, for {places}")
    summary = Message(wording, op=subject.name, places=listed(str(tree.root) for tree in trees))
    if checkout is None:
        return summary
    return sentences(summary, Message("(Paddle at {revision})", revision=checkout.revision))
