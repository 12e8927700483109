"""What a rebuild will do, or did."""

import shlex
import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from opkit.base.messages import Message, lines, listed, plural, sentences, translate
from opkit.base.results import Suite, Verdict
from opkit.report.base import BaseReport
from opkit.report.html import render_template
from opkit.report.links import href_of, linked
from opkit.report.statuses import STATUS_WORDS, status_column
from opkit.upstream.rebuild.changes import Change, Level, describe_change

StepName = Literal["sync", "cmake", "ninja", "install", "test"]
StepStatus = Literal["planned", "pass", "fail", "skip"]

_MOST_CHANGES = 20
_NEEDS = {
    Level.NOTHING: Message("Nothing needs building"),
    Level.SYNC: Message("Python files need syncing"),
    Level.NINJA: Message("ninja needs to run"),
    Level.CMAKE: Message("CMake needs to run first"),
}


@dataclass(frozen=True)
class RebuildStep:
    name: StepName
    why: str
    """Why it was chosen, or left out."""
    command: tuple[str, ...] = ()
    status: StepStatus = "planned"
    detail: str = ""

    @property
    def command_line(self) -> str:
        """The command as a shell takes it. A wheel that is not built yet is a pattern."""
        line = shlex.join(self.command)
        return line.removesuffix("*.whl'") + "'*.whl" if line.endswith("*.whl'") else line


@dataclass(frozen=True, repr=False)
class Rebuild(BaseReport):
    """What a rebuild did, or would do. It prints as text, and draws itself in a notebook."""

    level: Level
    changes: tuple[Change, ...]
    steps: tuple[RebuildStep, ...]
    notes: tuple[str, ...]
    log: Path | None = None
    """The output of all commands, or None if no command ran."""
    dry_run: bool = False

    _page_title = Message("opkit rebuild")

    @property
    def passed(self) -> bool:
        """No step failed. Whether a test ran is told by its step."""
        return all(step.status != "fail" for step in self.steps)

    @property
    def conclusion(self) -> str:
        """How each step ended, where the log is, and the outcome."""
        rows = []
        if not self.dry_run:
            for step in self.steps:
                rows.append(f"  {status_column(step.status)} {step.name:<7} {translate(step.why)}")
                rows.append(textwrap.indent(translate(step.detail), " " * 8))
        if self.log:
            rows.append(Message("The full log is {log}", log=self.log))
        return _printable(translate(lines(*rows, self._outcome())))

    def _outcome(self) -> Message:
        if self.dry_run:
            return Message("{need}. Nothing was done (dry run).", need=_NEEDS[self.level])
        if failed := dict.fromkeys(step.name for step in self.steps if step.status == "fail"):
            return Message("FAILED: {steps}.", steps=listed(failed))
        done = [step.name for step in self.steps if step.status == "pass"]
        built = Message("Rebuilt.") if set(done) - {"test"} else Message("Up to date.")
        if "test" not in done:
            return sentences(built, Message("No test ran."))
        tested = plural(
            "{count} test file passed.", "{count} test files passed.", done.count("test")
        )
        return sentences(built, tested)

    def _suites(self) -> list[Suite]:
        results = []
        for step in self.steps:
            verdict = Verdict("skip" if step.status == "planned" else step.status, step.detail)
            results.append(verdict.as_result("rebuild", "upstream", step.name, step.why))
        return [Suite("rebuild", results)]

    def _json_fields(self) -> dict[str, object]:
        return {
            **super()._json_fields(),
            "level": str(self.level),
            "changes": [
                {"subject": change.subject, "how": change.how, "needs": str(change.needs)}
                for change in self.changes
            ],
            "steps": [vars(step) for step in self.steps],
            "notes": self.notes,
            "log": str(self.log) if self.log else None,
            "dry_run": self.dry_run,
        }

    def _text(self) -> str:
        return f"{describe_plan(self)}\n\n{self.conclusion}"

    def _html(self) -> str:
        return render_template(
            "rebuild",
            rebuild=self,
            outcome=self._outcome(),
            href=href_of(linked(self.log)) if self.log else None,
            around_subject=_around_subject,
            status_words=STATUS_WORDS,
        )


def describe_plan(rebuild: Rebuild) -> str:
    """Return what is shown before anything is done, in the reader's language."""
    need, changes = _NEEDS[rebuild.level], rebuild.changes
    rows: list[str] = [Message("{need}:", need=need) if changes else Message("{need}.", need=need)]
    for change in changes[:_MOST_CHANGES]:
        rows.append(f"  {change.needs!s:<7} {translate(describe_change(change))}")
    if len(changes) > _MOST_CHANGES:
        rows.append(Message("  ... and {count} more", count=len(changes) - _MOST_CHANGES))
    rows.append(Message("Steps:"))
    for step in rebuild.steps:
        is_left_out = step.status == "skip" and not step.command
        why = Message("skipped: {reason}", reason=step.why) if is_left_out else step.why
        rows.append(f"  {step.name:<7} {translate(why)}")
        if step.command:
            rows.append(f"          $ {step.command_line}")
    return _printable(translate(lines(*rows, *rebuild.notes)))


def _around_subject(change: Change) -> tuple[str, str]:
    """Return the words before and after the subject, which the page sets as code."""
    before, _, after = translate(describe_change(change, subject="\0")).partition("\0")
    return before, after


def _printable(text: str) -> str:
    """Replace the bytes of a file name that is not UTF-8."""
    return text.encode(errors="surrogateescape").decode(errors="replace")
