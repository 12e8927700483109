"""What a rebuild will do, or did."""

import shlex
import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from opkit.base.errors import CheckFailed
from opkit.report.html import render_template
from opkit.report.links import href_of, linked
from opkit.upstream.rebuild.changes import Change, Level

StepName = Literal["sync", "cmake", "ninja", "install", "test"]
Status = Literal["planned", "pass", "fail", "skip"]

_MOST_CHANGES = 20
_NEEDS = {
    Level.NOTHING: "Nothing needs building",
    Level.SYNC: "Python files need syncing",
    Level.NINJA: "ninja needs to run",
    Level.CMAKE: "CMake needs to run first",
}


@dataclass(frozen=True)
class Step:
    name: StepName
    why: str
    """Why it was chosen, or left out."""
    command: tuple[str, ...] = ()
    status: Status = "planned"
    detail: str = ""

    @property
    def command_line(self) -> str:
        """As a shell takes it. A wheel that is not built yet is a pattern."""
        line = shlex.join(self.command)
        return line.removesuffix("*.whl'") + "'*.whl" if line.endswith("*.whl'") else line


@dataclass(frozen=True, repr=False)
class Rebuild:
    """Prints as text, and draws itself in a notebook."""

    level: Level
    changes: tuple[Change, ...]
    steps: tuple[Step, ...]
    notes: tuple[str, ...]
    log: Path | None = None
    """`None` if no command ran."""
    dry_run: bool = False

    @property
    def passed(self) -> bool:
        """No step failed. Whether a test ran is told by its step."""
        return all(step.status != "fail" for step in self.steps)

    def raise_for_failures(self) -> None:
        """Raise `CheckFailed` unless it passed."""
        if not self.passed:
            raise CheckFailed(self._conclusion())

    @property
    def _outcome(self) -> str:
        if self.dry_run:
            return f"{_NEEDS[self.level]}. Nothing was done (dry run)."
        if failed := dict.fromkeys(step.name for step in self.steps if step.status == "fail"):
            return f"FAILED: {', '.join(failed)}."
        done = [step.name for step in self.steps if step.status == "pass"]
        count = done.count("test")
        tested = f"{count} test file{'s' * (count != 1)} passed" if count else "No test ran"
        return f"{'Rebuilt' if set(done) - {'test'} else 'Up to date'}. {tested}."

    def _intention(self) -> str:
        """What is shown before anything is done."""
        lines = [f"{_NEEDS[self.level]}{':' if self.changes else '.'}"]
        lines += [f"  {change.needs!s:<7} {change}" for change in self.changes[:_MOST_CHANGES]]
        if len(self.changes) > _MOST_CHANGES:
            lines.append(f"  ... and {len(self.changes) - _MOST_CHANGES} more")
        lines.append("Steps:")
        for step in self.steps:
            lines.append(f"  {step.name:<7} {'' if _is_chosen(step) else 'skipped: '}{step.why}")
            if step.command:
                lines.append(f"          $ {step.command_line}")
        return _printable("\n".join([*lines, *self.notes]))

    def _conclusion(self) -> str:
        lines = []
        for step in () if self.dry_run else self.steps:
            status = "FAIL" if step.status == "fail" else step.status
            lines.append(f"  {status:<5} {step.name:<7} {step.why}")
            lines.append(textwrap.indent(step.detail, " " * 8))
        lines += [f"The full log is {self.log}" if self.log else "", self._outcome]
        return _printable("\n".join(filter(None, lines)))

    def __repr__(self) -> str:
        return f"{self._intention()}\n\n{self._conclusion()}"

    def _repr_html_(self) -> str:
        href = href_of(linked(self.log)) if self.log else None
        return _printable(
            render_template("rebuild", rebuild=self, outcome=self._outcome, href=href)
        )


def _is_chosen(step: Step) -> bool:
    return step.status != "skip" or bool(step.command)


def _printable(text: str) -> str:
    return text.encode(errors="surrogateescape").decode(errors="replace")
