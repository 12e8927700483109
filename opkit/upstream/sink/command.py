"""Moving a Python API into C++: the analysis, and the change that follows from it."""

import os
from functools import partial
from pathlib import Path

from opkit.base.errors import OpkitError
from opkit.base.files import given_path
from opkit.report.progress import progress_of
from opkit.upstream import lint, style
from opkit.upstream.checkout import Checkout
from opkit.upstream.generators import run_generators
from opkit.upstream.history import History
from opkit.upstream.notes import Note
from opkit.upstream.patch import Patch, Proposal, Verification
from opkit.upstream.sink import changes, cpp
from opkit.upstream.sink.aliases import Aliases, Given, choose, decorator_line
from opkit.upstream.sink.analysis import Sinkable, Unsinkable, analyse
from opkit.upstream.sink.signatures import OpSignature
from opkit.upstream.sink.source import ApiDefinition, ApiFinder
from opkit.upstream.tree import Tree

_WAYS = {1: "aliases only", 2: "a pre-process function", 3: "an argument mapper"}


def sink(
    api: str,
    *,
    checkout: str | os.PathLike[str],
    aliases: Given | None = None,
    dry_run: bool = False,
) -> Patch:
    """Move a Python API of a Paddle checkout into C++, or say why a decorator is the way.

    `aliases`, such as `{"y": "exponent"}`, replaces torch's names for those parameters.
    """
    with progress_of(str(api)) as progress:
        progress("reading the checkout")
        proposal = plan(api, given_path("checkout", checkout), aliases or {}, dry_run=dry_run)
        progress("verifying")
        return proposal.carry_out(dry_run=dry_run)


def plan(api: str, root: Path, given: Given, *, dry_run: bool) -> Proposal:
    checkout = Checkout.open(root)
    tree = Tree(checkout.root)
    finder = ApiFinder(tree)
    dotted, found = finder.locate(api)
    if found.is_sunk:
        return _sunk_already(checkout, tree, dotted, found, given)
    names = finder.public_names(found, dotted)
    verdict = analyse(checkout, finder, found)
    aliases, origin = choose(names[0], found.function, given) if found.function else ({}, "")
    summary = f"{_said(dotted, verdict)}\n{origin}".strip()
    notes = [_decorating(tree, found.path, aliases)] if isinstance(verdict, Unsinkable) else []
    if obstacle := changes.obstacle(tree):
        if not dry_run:
            texts = [note.text for note in notes]
            raise OpkitError("\n".join([f"{obstacle} Nothing was written.", summary, *texts]))
        return Proposal(dotted, summary, [], [*notes, Note(obstacle)])
    if isinstance(verdict, Unsinkable):
        return Proposal(dotted, summary, [], notes)
    notes = changes.make(tree, verdict, found, names, aliases)
    style.tidy(tree)
    History.of(tree, notes, summary).write(tree, _history_name(verdict.op.name))
    return Proposal(dotted, summary, [tree], notes, _verifications(tree, verdict.op))


def _sunk_already(
    checkout: Checkout, tree: Tree, api: str, found: ApiDefinition, given: Given
) -> Proposal:
    """Change nothing. If the kit sank the API, show and verify that pull request again."""
    summary = f"{api} is sunk already: {found.path} imports it from _C_ops."
    history = History.read(tree, _history_name(found.name))
    history.resume(tree)
    hints = []
    if given:
        hints = [Note("To change its aliases, edit python_api_info.yaml or its mapper.")]
    op = OpSignature.read(checkout, found.name)
    if op is None or not tree.is_continued:
        return Proposal(api, summary, [], [*_left_to_port(tree), *hints])
    notes = [*history.lasting_notes(tree), *hints]
    summary = f"{summary}\n{history.summary}"
    return Proposal(api, summary, [tree], notes, _verifications(tree, op), history.notes)


def _history_name(op: str) -> str:
    return f"{op}/history-sink.json"


def _verifications(tree: Tree, op: OpSignature) -> list[Verification]:
    generate = partial(run_generators, tree, op.entries[0].path, op.entries[0].name)
    return [Verification("generators", generate), *lint.verifications(tree, tree.whole)]


def _said(api: str, verdict: Sinkable | Unsinkable) -> str:
    if isinstance(verdict, Unsinkable):
        return f"{api} cannot be sunk, and a Python decorator is the way: {verdict.reason}."
    return f"{api} is scenario {verdict.scenario} ({_WAYS[verdict.scenario]}): {verdict.reason}."


def _decorating(tree: Tree, path: str, aliases: Aliases) -> Note:
    if not aliases:
        return Note(
            "No alias is known for it. Name one, as with --alias x=input, to get its decorator."
        )
    return Note(
        f"Decorate it in {path}, with this from paddle.utils.decorator_utils:\n"
        f"{decorator_line(aliases)}",
        (tree.root / path,),
    )


def _left_to_port(tree: Tree) -> list[Note]:
    paths = [f"{stem}.cc" for stem in cpp.STEMS.values()]
    return [
        Note(f"{path} still has logic to port, at {cpp.MARK}.", (tree.root / path,))
        for path in paths
        if cpp.MARK in (tree.after(path) or "")
    ]
