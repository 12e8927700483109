"""What a rebuild did."""

from dataclasses import dataclass

from opkit.errors import CheckFailed
from opkit.report.html import render_template


@dataclass(frozen=True)
class Step:
    name: str
    why: str
    command: tuple[str, ...] = ()
    status: str = "skip"
    detail: str = ""


@dataclass(frozen=True)
class Rebuild:
    steps: tuple[Step, ...]

    @property
    def passed(self) -> bool:
        return all(step.status != "fail" for step in self.steps)

    def raise_for_failures(self) -> None:
        if not self.passed:
            raise CheckFailed(str(self))

    def __str__(self) -> str:
        lines = (f"{s.name}: {s.status} ({s.why})\n{s.detail}".rstrip() for s in self.steps)
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        return render_template("rebuild", steps=self.steps)
