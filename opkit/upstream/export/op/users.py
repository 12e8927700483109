"""Finding who else in a checkout uses what a fix has changed, and which of them it breaks.

Most of Paddle cannot be compiled here, so uses are read and their arguments counted. A use is
*broken* if it still has a parameter list, or a number of arguments, that the change has done away
with. Any other use is only listed, for the author to look at.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from opkit.base.messages import Message, lines, listed
from opkit.base.results import Verdict
from opkit.build.staging import name_in_folder
from opkit.source.overloads import overloads_in
from opkit.source.reach import reached_blocks, registered_kernels
from opkit.source.spans import line_at
from opkit.spec.op_spec import OpSpec
from opkit.spec.sources import OpSources
from opkit.upstream.export.op.changes import (
    ChangedDefinition,
    ChangedEntry,
    changed_definitions,
    lost_kernels,
)
from opkit.upstream.export.op.definition_users import uses_of_definition
from opkit.upstream.export.op.entry_users import uses_of_entry
from opkit.upstream.export.op.search import TreeSearch, Use
from opkit.upstream.notes import Note
from opkit.upstream.slots import YamlItem

_MOST_LISTED = 12


@dataclass(frozen=True)
class Users:
    """The users in a tree to which the fix, and all that was mended, has been written."""

    spec: OpSpec
    sources: OpSources
    entries: Sequence[ChangedEntry]
    search: TreeSearch

    def verdict(self) -> Verdict:
        broken = dict.fromkeys(use for uses in self._uses.values() for use in uses if use.problem)
        rows = [Message("{place}: {problem}", place=u.place, problem=u.problem) for u in broken]
        rows += [
            Message("{path} no longer registers {kernels}", path=path, kernels=listed(kernels))
            for path, kernels in self._lost_kernels.items()
        ]
        if rows:
            heading = Message(
                "The change breaks these. Mend each in the folder, or else in the checkout:"
            )
            return Verdict("fail", lines(heading, *rows))
        if rearranged := [each.new.name for each in self.entries if each.is_rearranged]:
            reason = Message(
                "{ops} has other outputs, or its arguments in another order. Counting cannot tell "
                "whether a caller is right, so look at each.",
                ops=listed(rearranged),
            )
            return Verdict("skip", reason)
        names = listed(self._uses)
        return Verdict("pass", Message("no use of {names} is broken, by reading", names=names))

    @property
    def has_changes(self) -> bool:
        return bool(self._uses or self._lost_kernels)

    def notes(self) -> Iterator[Note]:
        """Yield a list of the users that the pull request leaves as they are."""
        rows, files = [], []
        for name, uses in self._uses.items():
            # One place in each file is enough to go there.
            firsts = {use.path: use for use in reversed(uses) if self._is_news(use, name)}
            if shown := sorted(firsts.values(), key=lambda use: use.path)[:_MOST_LISTED]:
                places = [use.place for use in shown]
                if more := len(firsts) - len(shown):
                    places.append(Message("and {count} more", count=more))
                rows.append(Message("{name}: {places}", name=name, places=listed(places)))
                files += [self.search.tree.root / use.path for use in shown]
        if kernels := self._other_kernels_affected():
            rows.append(Message("the kernels of other ops: {names}", names=listed(kernels)))
        if rows:
            heading = Message("These use what you have changed, and were not run. Look at each:")
            yield Note(lines(heading, *rows), tuple(dict.fromkeys(files)))

    def files_of_changed_signatures(self) -> set[str]:
        """Return the files that use a function whose parameters have changed."""
        return {use.path for d in self._definitions if d.gone for use in self._uses[d.name]}

    def _is_news(self, use: Use, name: str) -> bool:
        """Return whether the author has not had this use before them already."""
        tree = self.search.tree
        if use.path.endswith(".yaml"):
            text = tree.read(use.path)
            spans = [YamlItem(use.path, each.name).find(text) for each in self.spec.entries]
            return use.line not in [line_at(text, span[0]) for span in spans if span]
        if use.path in self._changed_paths:
            return False
        # The folder's own files were compiled, but another device's definition there was not.
        is_own = name_in_folder(use.path) in self.sources.files
        return not is_own or any(each.body_span for each in overloads_in(tree.read(use.path), name))

    @cached_property
    def _changed_paths(self) -> list[str]:
        return self.search.tree.whole

    @cached_property
    def _definitions(self) -> list[ChangedDefinition]:
        return changed_definitions(self.search.tree)

    @cached_property
    def _lost_kernels(self) -> dict[str, list[str]]:
        return lost_kernels(self.search.tree)

    @cached_property
    def _uses(self) -> dict[str, list[Use]]:
        uses = {each.new.name: list(uses_of_entry(each, self.search)) for each in self.entries}
        for each in self._definitions:
            uses[each.name] = list(uses_of_definition(each, self.search))
        return uses

    def _other_kernels_affected(self) -> list[str]:
        """Return the other kernels in the folder's files that lead to a changed definition."""
        texts, changed = self.sources.texts, {each.name for each in self._definitions}
        kernels = {k for file, text in texts.items() for k in registered_kernels(file, text)}
        return [
            kernel
            for kernel in sorted(kernels - self.spec.kernel_entries.keys())
            if any(block.names & changed for block in reached_blocks(texts, [kernel]))
        ]
