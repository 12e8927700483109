"""Which rows of the checklist a file lacks.

Its inputs are not guessed from its source: it is run on torch, and each call is observed.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from opkit.base.errors import OpkitError, explaining_os_errors
from opkit.compat.builder import build
from opkit.compat.checklist import ITEMS, WAIVER
from opkit.compat.execution import FileRun, execute
from opkit.compat.frameworks import find_torch
from opkit.compat.harness import Harness
from opkit.compat.lines import parse_lines
from opkit.compat.report import filled
from opkit.compat.signatures import function_under_test
from opkit.compat.sources import CppTestFile

_MOST_NAMED = 5


@dataclass(frozen=True, repr=False)
class Gaps:
    path: str
    function: str | None
    """The one whose calls were counted. With none, all were."""
    mandatory: tuple[str, ...]
    optional: tuple[str, ...]
    waived: tuple[str, ...]
    has_seen_inputs: bool
    """If not, only the rows about output were judged."""

    def __repr__(self) -> str:
        count = len(self.mandatory)
        verdict = f"lacks {count or 'no'} mandatory row{'s' * (count > 1)}"
        calls = f"calls of {self.function}" if self.function else "ATen calls"
        lines = [f"LACKS {each}" for each in self.mandatory]
        if self.has_seen_inputs:
            verdict += f" (counting its {calls})"
        else:
            verdict += " about output"
            lines.append(f"its inputs were NOT JUDGED: no {calls} reach torch's dispatcher")
        for heading, rows in (("optional, and lacking", self.optional), (WAIVER, self.waived)):
            lines += [f"{heading.lower()}: {', '.join(rows)}"] * bool(rows)
        return "\n".join([f"{self.path}: {verdict}", *map(filled, lines)])


@explaining_os_errors()
def find_gaps(source: CppTestFile, timeout: float) -> Gaps:
    run, facts = _observed(source, timeout)
    function = function_under_test(source)
    counted = [function, f"{function}_"] if function else list(facts)
    seen = {fact for name, each in facts.items() if name in counted for fact in each}
    comments = re.sub(rf"\n *// (?!{WAIVER})", " ", source.text)  # A waiver may be wrapped.
    excuses = " ".join(re.findall(rf"// *{WAIVER}:([^.\n]*)", comments))
    lacking = [item for item in ITEMS if seen and seen.isdisjoint(item.facts)]
    owed = [item for item in lacking if item.name not in excuses]
    return Gaps(
        source.title,
        function,
        (*(item.name for item in owed if item.is_mandatory), *_broken_conventions(source, run)),
        tuple(item.name for item in owed if not item.is_mandatory),
        tuple(item.name for item in lacking if item not in owed),
        bool(seen),
    )


def _observed(source: CppTestFile, timeout: float) -> tuple[FileRun, dict[str, set[str]]]:
    harness = Harness.of(find_torch())
    harness.prepare(harness.observer)
    with harness.scratch() as scratch:
        log = Path(scratch, "calls.log")
        log.touch()
        run = execute(build(source, harness, scratch), harness, timeout, log)
        lines = log.read_text().splitlines()
    faults = [*run.faults, *(fault for each in run.outcomes.values() for fault in each.faults)]
    if faults or not run.outcomes:
        said = next(iter([*(fault.message for fault in faults), *run.crashes]), "it has no test")
        raise OpkitError(
            f"{source.title} must run on torch for its inputs to be seen, and it does not: {said}"
        )
    facts = defaultdict(set)
    for function, _, fact in (line.partition(" ") for line in lines):
        facts[function.removeprefix("aten::")].add(fact)
    return run, dict(facts)


def _broken_conventions(source: CppTestFile, run: FileRun) -> Iterator[str]:
    bodies = {block.name: source.code[slice(*block.span)] for block in source.blocks}
    creating = [name for name, body in bodies.items() if re.search(r"\bcreateFile\b", body)]
    first = list(bodies)[:1]
    if creating != first:
        culprits = [name for name in creating if name not in first] or first
        yield f"createFile() in the first case and in no other: see {_named(culprits)}"
    texts = {name: each.text for name, each in run.outcomes.items() if each.text}
    if unlabelled := [
        name
        for name, text in texts.items()
        if not all(line.is_labelled for line in parse_lines(text, "")[:1])
        or not (text.endswith("\n") or run.outcomes[name].crash or run.outcomes[name].exception)
    ]:
        yield f"a label before each case's output, and a newline after: see {_named(unlabelled)}"
    if not re.search(r"\bwrite_\w*result_to_file\s*\(", source.code):
        yield "output through write_<op>_result_to_file()"


def _named(tests: Sequence[str]) -> str:
    shown = ", ".join(name.rpartition(".")[2] for name in tests[:_MOST_NAMED])
    return shown + f" and {len(tests) - _MOST_NAMED} more" * (len(tests) > _MOST_NAMED)
