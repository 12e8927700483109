"""Finding who else in a checkout uses what a fix has changed, and which of them it breaks.

Most of Paddle cannot be compiled here, so uses are read and their arguments counted. A use is
*broken* if it still has a parameter list, or a number of arguments, that the change has done away
with. Any other use is only listed, for the author to look at.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from opkit.base.errors import OpkitError
from opkit.base.files import CPP_SUFFIXES
from opkit.base.messages import Message, lines, listed
from opkit.base.results import Verdict
from opkit.build.staging import name_in_folder
from opkit.emit.signatures import infer_meta_signature, kernel_signature
from opkit.source.calls import calls_matching, calls_of
from opkit.source.overloads import Overload, overloads_in
from opkit.source.reach import blocks_of, reached_blocks
from opkit.source.spans import line_at
from opkit.spec.document import parse_value
from opkit.spec.entry import BackwardEntry, Entry, ForwardEntry
from opkit.spec.grammar import camel_case
from opkit.spec.op_spec import OpSpec
from opkit.spec.sources import OpSources
from opkit.upstream.checkout import YamlEntry, find_entries
from opkit.upstream.export.op.changes import ChangedDefinition, ChangedEntry, changed_definitions
from opkit.upstream.export.op.mending import other_kernels, python_calls
from opkit.upstream.export.op.search import Search
from opkit.upstream.notes import Note

_MOST_LISTED = 12


@dataclass(frozen=True)
class Use:
    path: str
    line: int
    problem: str = ""
    """What is wrong with it, if the change breaks it."""

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}"


@dataclass(frozen=True)
class InferMetaUser:
    """Another op's entry that names an InferMeta function."""

    name: str
    use: Use
    count: int | None
    """How many arguments it passes, if the entry can be read."""

    def fits(self, overloads: Sequence[Overload]) -> bool:
        counts = [len([t for t in each.types if "MetaConfig" not in t]) for each in overloads]
        return self.count in counts


def infer_meta_users(search: Search, function: str, spec: OpSpec) -> Iterator[InferMetaUser]:
    own = {entry.name for entry in spec.entries}
    for path in search.mentioning(function):
        text = search.tree.read(path) if path.endswith(".yaml") else ""
        for key, name, span in find_entries(text):
            raw = YamlEntry(name, path, text[slice(*span)])
            is_own = name in own and "sparse" not in path
            if not is_own and re.search(rf"func *: *{function}\b", raw.text):
                count = _infer_meta_count(ForwardEntry if key == "op" else BackwardEntry, raw)
                yield InferMetaUser(name, Use(path, line_at(text, span[0])), count)


def _infer_meta_count(kind: type[Entry], raw: YamlEntry) -> int | None:
    try:
        entry = kind.parse(parse_value(raw.mapping, raw.path))
        return len(infer_meta_signature(entry).parameters)
    except (OpkitError, ValueError):
        return None


@dataclass(frozen=True)
class Users:
    """The users in a tree to which the fix, and all that was mended, has been written."""

    spec: OpSpec
    sources: OpSources
    entries: Sequence[ChangedEntry]
    search: Search

    def verdict(self) -> Verdict:
        broken = [use for uses in self._uses.values() for use in uses if use.problem]
        if not broken:
            names = listed(self._uses)
            return Verdict("pass", Message("no use of {names} is broken, by reading", names=names))
        rows = [
            Message("{place}: {problem}", place=use.place, problem=use.problem)
            for use in dict.fromkeys(broken)
        ]
        heading = Message(
            "The change breaks these. Mend each in the folder, or else in the checkout:"
        )
        return Verdict("fail", lines(heading, *rows))

    @property
    def has_changes(self) -> bool:
        return bool(self._uses)

    def notes(self) -> Iterator[Note]:
        """Yield a list of the users that the pull request leaves as they are."""
        rows, files = [], []
        for name, uses in self._uses.items():
            # One place in each file is enough to go there.
            firsts = {use.path: use for use in reversed(uses) if use.path not in self._covered}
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

    def sources_to_compile(self) -> list[str]:
        """Return the C++ files that use a function whose parameters have changed."""
        names = [each.name for each in self._definitions if each.gone]
        paths = {use.path for name in names for use in self._uses[name]}
        return sorted(path for path in paths if path.endswith(".cc"))[:_MOST_LISTED]

    @cached_property
    def _covered(self) -> set[str]:
        """The files that the author has before them already. An op's entries lie among others."""
        return {path for path in self.search.tree.whole if not path.endswith(".yaml")}

    @cached_property
    def _definitions(self) -> list[ChangedDefinition]:
        return changed_definitions(self.search.tree)

    @cached_property
    def _uses(self) -> dict[str, list[Use]]:
        uses = {each.new.name: list(self._uses_of_entry(each)) for each in self.entries}
        return uses | {
            each.name: list(self._uses_of_definition(each)) for each in self._definitions
        }

    def _other_kernels_affected(self) -> list[str]:
        """Return the other kernels in the folder's files that lead to a changed definition."""
        texts, changed = self.sources.texts, {each.name for each in self._definitions}
        blocks = [block for file, text in texts.items() for block in blocks_of(file, text)]
        others = {kernel for b in blocks for kernel in b.kernels} - self.spec.kernel_entries.keys()
        return [
            kernel
            for kernel in sorted(others)
            if any(block.names & changed for block in reached_blocks(texts, [kernel]))
        ]

    def _texts_with(self, word: str, suffixes: tuple[str, ...]) -> dict[str, str]:
        paths = [path for path in self.search.mentioning(word) if path.endswith(suffixes)]
        return {path: self.search.tree.read(path) for path in paths}

    def _uses_of_entry(self, change: ChangedEntry) -> Iterator[Use]:
        entry, camel = change.new, camel_case(change.new.name)

        def judged(path: str, line: int, count: int, is_right: bool) -> Use:
            problem = Message(
                "it has {count} arguments, which do not fit {op} any more",
                count=count,
                op=entry.name,
            )
            return Use(path, line, "" if is_right else problem)

        for path, text in self._texts_with(f"_C_ops.{entry.name}", (".py",)).items():
            for call in python_calls(text, path, entry):
                # Most of these bindings have no defaults, so only a call that had too few may have.
                count = len(call.ends)
                is_whole = count == len(entry.args) or count < len(change.old.args)
                yield judged(
                    path,
                    call.line,
                    count,
                    not call.is_countable or (is_whole and change.fits(count)),
                )
        callee = (
            rf"\b{entry.name}_?_ad_func|\b(?:experimental|dialect)::{entry.name}_?"
            rf"|\bBuild<[\w:]*\b{camel}_?Op>|\binvoke *: *{entry.name}_?"
        )
        suffixes = (*CPP_SUFFIXES, ".yaml")
        texts = self._texts_with(entry.name, suffixes) | self._texts_with(camel, suffixes)
        for path, text in texts.items():
            for each in calls_matching(text, callee):
                yield judged(path, each.line, each.count, change.fits(each.count))
            for kernel in other_kernels(text, entry):
                is_right = kernel.count == len(kernel_signature(entry).parameters)
                yield judged(path, kernel.line, kernel.count, is_right)
            by_name = rf"\b{camel}_?Op(?:InferSymbolicShape)?\b|REGISTER_KERNEL\(\s*{entry.name},"
            if match := re.search(by_name, text):
                yield Use(path, line_at(text, match.start()))

    def _uses_of_definition(self, change: ChangedDefinition) -> Iterator[Use]:
        name = change.name
        texts = self._texts_with(name, (*CPP_SUFFIXES, ".kps"))
        overloads = {path: overloads_in(text, name) for path, text in texts.items()}
        is_shared = any(
            own and not path.endswith((".cc", ".cu")) for path, own in overloads.items()
        )
        if not is_shared and any(overloads.values()):
            return  # No header has it, so another file's function of that name is its own.
        gone = {(each.function, each.types) for each in change.gone}
        current = [
            o for own in overloads.values() for o in own if (o.function, o.types) not in gone
        ]
        for path, text in texts.items():
            # The folder's own files were compiled, but another device's definition there was not.
            is_news = overloads[path] or name_in_folder(path) not in self.sources.files
            if is_news and (match := re.search(rf"\b{name}\b", text)):
                yield Use(path, line_at(text, match.start()))
            for each in overloads[path]:
                if (each.function, each.types) in gone:
                    yield Use(
                        path, each.line, Message("{name} has its old parameters here", name=name)
                    )
            yield from _broken_calls(path, text, change, current)
        for user in infer_meta_users(self.search, name, self.spec):
            problem = Message("{op} calls {name} with its old arguments", op=user.name, name=name)
            is_broken = bool(change.gone) and not user.fits(current)
            yield Use(user.use.path, user.use.line, problem if is_broken else "")


def _broken_calls(
    path: str, text: str, change: ChangedDefinition, current: Sequence[Overload]
) -> Iterator[Use]:
    for function in dict.fromkeys(each.function for each in change.gone):
        old, new = (
            [o for o in group if o.function == function] for group in (change.gone, current)
        )
        for call in calls_of(text, change.name, function):
            if any(o.accepts(call.count) for o in old) and not any(
                o.accepts(call.count) for o in new
            ):
                problem = Message("this calls {name} with its old arguments", name=change.name)
                yield Use(path, call.line, problem)
