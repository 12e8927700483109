"""Which rows of the checklist a file lacks.

Its inputs are not guessed from its source: it is run on torch, and each call is observed.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from opkit.base.errors import OpkitError, explaining_os_errors
from opkit.base.messages import Message, listed, plural, translate
from opkit.compat.builder import build
from opkit.compat.checklist import ITEMS, WAIVER
from opkit.compat.execution import CppTestOutcome, FileRun, execute
from opkit.compat.frameworks import find_torch
from opkit.compat.harness import Harness
from opkit.compat.lines import parse_lines
from opkit.compat.signatures import function_under_test
from opkit.compat.sources import CppTestFile
from opkit.compat.text import wrapped

_MOST_NAMED = 5


@dataclass(frozen=True, repr=False)
class Gaps:
    """The rows of the checklist that one file lacks."""

    path: str
    function: str | None
    """The function whose calls were counted. If there is none, all ATen calls were."""
    mandatory: tuple[str, ...]
    optional: tuple[str, ...]
    waived: tuple[str, ...]
    has_seen_inputs: bool
    """Whether any call was observed. If none was, only the rows about output were judged."""

    def __repr__(self) -> str:
        return "\n".join([translate(self._title()), *map(wrapped, self._paragraphs())])

    def _title(self) -> Message:
        path, count = self.path, len(self.mandatory)
        if not self.has_seen_inputs:
            if not count:
                return Message("{path}: lacks no mandatory row about output", path=path)
            return plural(
                "{path}: lacks {count} mandatory row about output",
                "{path}: lacks {count} mandatory rows about output",
                count,
                path=path,
            )
        if self.function:
            scope = Message("counting its calls of {function}", function=self.function)
        else:
            scope = Message("counting its ATen calls")
        if not count:
            return Message("{path}: lacks no mandatory row ({scope})", path=path, scope=scope)
        return plural(
            "{path}: lacks {count} mandatory row ({scope})",
            "{path}: lacks {count} mandatory rows ({scope})",
            count,
            path=path,
            scope=scope,
        )

    def _paragraphs(self) -> Iterator[Message]:
        for row in self.mandatory:
            yield Message("LACKS {row}", row=row)
        if not self.has_seen_inputs and self.function:
            yield Message(
                "its inputs were NOT JUDGED: no calls of {function} reach torch's dispatcher",
                function=self.function,
            )
        elif not self.has_seen_inputs:
            yield Message("its inputs were NOT JUDGED: no ATen calls reach torch's dispatcher")
        if self.optional:
            yield Message("optional, and lacking: {rows}", rows=listed(self.optional))
        if self.waived:
            yield Message("not applicable: {rows}", rows=listed(self.waived))


@explaining_os_errors()
def find_gaps(source: CppTestFile, timeout: float) -> Gaps:
    run, facts = _observe(source, timeout)
    function = function_under_test(source)
    counted = [function, f"{function}_"] if function else list(facts)
    seen = {fact for name in counted for fact in facts.get(name, ())}
    lacking = [item for item in ITEMS if seen and seen.isdisjoint(item.facts)]
    waivers = _waiver_text(source)
    owed = [item for item in lacking if item.name not in waivers]
    mandatory = [item.title for item in owed if item.is_mandatory]
    return Gaps(
        path=source.title,
        function=function,
        mandatory=(*mandatory, *_broken_conventions(source, run)),
        optional=tuple(item.title for item in owed if not item.is_mandatory),
        waived=tuple(item.title for item in lacking if item not in owed),
        has_seen_inputs=bool(seen),
    )


def _waiver_text(source: CppTestFile) -> str:
    """Return the first sentence of each waiver in the file, which names the rows that it is for."""
    unwrapped = re.sub(rf"\n *// (?!{WAIVER})", " ", source.text)
    return " ".join(re.findall(rf"// *{WAIVER}:([^.\n]*)", unwrapped))


def _observe(source: CppTestFile, timeout: float) -> tuple[FileRun, dict[str, set[str]]]:
    """Run the file on torch. Return the run, and the facts seen in each function's inputs."""
    harness = Harness.of(find_torch())
    harness.prepare_observer()
    with harness.scratch() as scratch:
        log = scratch / "calls.log"
        log.touch()
        run = execute(build(source, harness, scratch), harness, timeout, log)
        lines = log.read_text().splitlines()
    if reason := _why_not_run(run):
        raise OpkitError(
            Message(
                "{path} must run on torch for its inputs to be seen, and it does not: {reason}",
                path=source.title,
                reason=reason,
            )
        )
    facts = defaultdict(set)
    for line in lines:
        function, _, fact = line.partition(" ")
        facts[function.removeprefix("aten::")].add(fact)
    return run, dict(facts)


def _why_not_run(run: FileRun) -> str | None:
    faults = [*run.faults, *(fault for each in run.outcomes.values() for fault in each.faults)]
    if faults:
        return faults[0].message
    if run.crash_at_load:
        return Message("before any test: {crash}", crash=run.crash_at_load)
    return None if run.outcomes else Message("it has no test")


def _broken_conventions(source: CppTestFile, run: FileRun) -> Iterator[Message]:
    """Yield the checklist's rows about output that the file does not keep to."""
    bodies = {test.name: source.code[slice(*test.span)] for test in source.blocks}
    creating = [name for name, body in bodies.items() if re.search(r"\bcreateFile\b", body)]
    first = list(bodies)[:1]
    if creating != first:
        culprits = [name for name in creating if name not in first] or first
        yield Message(
            "createFile() in the first case and in no other: see {tests}", tests=_named(culprits)
        )
    ill_formed = [name for name, each in run.outcomes.items() if not _is_well_formed(each)]
    if ill_formed:
        yield Message(
            "a label before each case's output, and a newline after: see {tests}",
            tests=_named(ill_formed),
        )
    if not re.search(r"\bwrite_\w*result_to_file\s*\(", source.code):
        yield Message("output through write_<op>_result_to_file()")


def _is_well_formed(outcome: CppTestOutcome) -> bool:
    """Return whether a test's output, if it has any, has a label before it and a newline after."""
    if not outcome.text:
        return True
    lines = parse_lines(outcome.text, "")
    if lines and not lines[0].is_labelled:
        return False
    was_cut_short = bool(outcome.crash or outcome.exception)
    return was_cut_short or outcome.text.endswith("\n")


def _named(tests: Sequence[str]) -> Message:
    shown = listed(name.rpartition(".")[2] for name in tests[:_MOST_NAMED])
    if len(tests) <= _MOST_NAMED:
        return shown
    return Message("{names} and {count} more", names=shown, count=len(tests) - _MOST_NAMED)
