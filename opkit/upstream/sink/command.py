"""Moving a Python API into C++: the analysis, and the change that follows from it."""

import os
from functools import partial
from pathlib import Path

from opkit.base.errors import OpkitError
from opkit.base.files import given_path
from opkit.base.messages import Message, joined, lines, sentences, template
from opkit.report.progress import progress_of
from opkit.upstream import lint, style
from opkit.upstream.checkout import Checkout
from opkit.upstream.generators import run_generators
from opkit.upstream.history import History
from opkit.upstream.notes import Note
from opkit.upstream.patch import Patch, Proposal, Verification
from opkit.upstream.sink import changes, follow_ups
from opkit.upstream.sink.aliases import Aliases, GivenAliases, choose_aliases, decorator_line
from opkit.upstream.sink.analysis import Scenario, Sinkable, Unsinkable, analyse
from opkit.upstream.sink.finder import ApiDefinition, ApiFinder
from opkit.upstream.sink.signatures import OpSignature
from opkit.upstream.tree import Tree

_SUMMARIES = {
    Scenario.ALIASES_ONLY: template("{api} is scenario 1 (aliases only): {reason}."),
    Scenario.PRE_PROCESS: template("{api} is scenario 2 (a pre-process function): {reason}."),
    Scenario.MAPPER: template("{api} is scenario 3 (an argument mapper): {reason}."),
}


def sink(
    api: str,
    *,
    checkout: str | os.PathLike[str],
    aliases: GivenAliases | None = None,
    dry_run: bool = False,
) -> Patch:
    """Move a Python API of a Paddle checkout into C++, or say why a decorator is the way.

    `aliases`, such as `{"y": "exponent"}`, replaces torch's names for those parameters.
    """
    with progress_of(str(api)) as progress:
        progress(Message("reading the checkout"))
        proposal = propose_sink(
            api, given_path("checkout", checkout), aliases or {}, dry_run=dry_run
        )
        progress(Message("verifying"))
        return proposal.carry_out(dry_run=dry_run)


def propose_sink(api: str, root: Path, given: GivenAliases, *, dry_run: bool) -> Proposal:
    """Return the change that sinks an API, unwritten. For one that cannot be sunk it is empty."""
    checkout = Checkout.open(root)
    tree = Tree(checkout.root)
    finder = ApiFinder(tree)
    dotted, found = finder.locate(api)
    if found.is_sunk:
        return _sunk_already(checkout, tree, dotted, found, given)
    names = finder.public_names(found, dotted)
    verdict = analyse(checkout, finder, found)
    summary = _summary(dotted, verdict)
    aliases: Aliases = {}
    if found.function:
        aliases, about_aliases = choose_aliases(names[0], found.function, given)
        summary = lines(summary, about_aliases)
    notes = []
    if isinstance(verdict, Unsinkable):
        notes.append(_how_to_decorate(tree, found.path, aliases))
    if too_old := changes.why_too_old(tree):
        if not dry_run:
            refusal = sentences(too_old, Message("Nothing was written."))
            raise OpkitError(lines(refusal, summary, *(note.text for note in notes)))
        return Proposal(dotted, summary, [], [*notes, Note(too_old)])
    if isinstance(verdict, Unsinkable):
        return Proposal(dotted, summary, [], notes)
    notes = changes.move_function(tree, verdict, found, names, aliases)
    style.tidy(tree)
    History.of(tree, notes, summary).write(tree, _history_name(verdict.op.name))
    return Proposal(dotted, summary, [tree], notes, _verifications(tree, verdict.op))


def _sunk_already(
    checkout: Checkout, tree: Tree, api: str, found: ApiDefinition, given: GivenAliases
) -> Proposal:
    """Change nothing. If the kit sank the API, show and verify that pull request again."""
    summary = Message(
        "{api} is sunk already: {path} imports it from _C_ops.", api=api, path=found.path
    )
    history = History.read(tree, _history_name(found.name))
    history.resume(tree)
    hints = []
    if given:
        hints = [Note(Message("To change its aliases, edit python_api_info.yaml or its mapper."))]
    op = OpSignature.read(checkout, found.name)
    if op is None or not tree.is_continued:
        return Proposal(api, summary, [], [*follow_ups.files_still_to_port(tree), *hints])
    notes = [*history.lasting_notes(tree), *hints]
    summary = joined("\n", [summary, history.summary])
    return Proposal(api, summary, [tree], notes, _verifications(tree, op), history.notes)


def _history_name(op: str) -> str:
    return f"{op}/history-sink.json"


def _verifications(tree: Tree, op: OpSignature) -> list[Verification]:
    generate = partial(run_generators, tree, op.entries[0].path, op.entries[0].name)
    return [Verification(Message("generators"), generate), *lint.verifications(tree, tree.whole)]


def _summary(api: str, verdict: Sinkable | Unsinkable) -> Message:
    if isinstance(verdict, Unsinkable):
        return Message(
            "{api} cannot be sunk, and a Python decorator is the way: {reason}.",
            api=api,
            reason=verdict.reason,
        )
    return Message(_SUMMARIES[verdict.scenario], api=api, reason=verdict.reason)


def _how_to_decorate(tree: Tree, path: str, aliases: Aliases) -> Note:
    if not aliases:
        return Note(
            Message(
                "No alias is known for it. Name one, as with --alias x=input, to get its decorator."
            )
        )
    text = Message("Decorate it in {path}, with this from paddle.utils.decorator_utils:", path=path)
    return Note(lines(text, decorator_line(aliases)), (tree.root / path,))
