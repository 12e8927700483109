"""What is wrong with an op's description, and under which key of op.yaml.

A parser or a validator raises `ValueError`, or `Invalid` if it has a key to blame or a name to
suggest. `Model.parse` gathers these into one `SpecError`. Their messages have no full stop at the
end, so that a caller can quote one inside a sentence of its own.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from opkit.base.errors import OpkitError
from opkit.base.messages import Message, lines, message_of, sentences

Key = tuple[str | int, ...]
"""A path into op.yaml, such as ("backward", 0, "args")."""


@dataclass(frozen=True)
class Problem:
    key: Key
    message: str
    """What is wrong and what to do, with no full stop at its end."""
    about: str | None = None
    """The argument or output that is at fault, where the key names a list of them."""
    suggestion: str = ""
    """A whole sentence that follows the message, as `did_you_mean` gives."""

    @classmethod
    def of_error(cls, error: ValueError) -> "Problem":
        """Return the problem that a parser or a validator has raised."""
        return error.problem if isinstance(error, Invalid) else cls((), message_of(error))

    def under(self, *parents: str | int) -> "Problem":
        """Return this problem with a key that starts further up in op.yaml."""
        return replace(self, key=(*parents, *self.key))

    @property
    def short_text(self) -> str:
        """The problem without its key, for where the place is known, as beside a form's field."""
        return self._sentences if self.suggestion else self.message

    @property
    def full_text(self) -> str:
        """The problem in whole sentences, after its key."""
        parts = (f"[{part}]" if isinstance(part, int) else f".{part}" for part in self.key)
        path = "".join(parts).lstrip(".")
        if not self.key:
            return self._sentences
        return Message("{key}: {problem}", key=path, problem=self._sentences)

    @property
    def _sentences(self) -> Message:
        return sentences(Message("{problem}.", problem=self.message), self.suggestion)


class Invalid(ValueError):
    """Raised by a validator to blame a key below the model that it validates."""

    def __init__(
        self, *key: str | int, message: str, about: str | None = None, suggestion: str = ""
    ) -> None:
        self.problem = Problem(key, message, about, suggestion)
        super().__init__(self.problem.short_text)

    @classmethod
    def of_problem(cls, problem: Problem) -> "Invalid":
        return cls(
            *problem.key,
            message=problem.message,
            about=problem.about,
            suggestion=problem.suggestion,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Invalid.of_problem, (self.problem,)


class SpecError(OpkitError):
    """An op's description is wrong. `problems` lets a form show each beside its field."""

    def __init__(self, problems: Sequence[Problem], places: Sequence[str] | None = None) -> None:
        self.problems = tuple(problems)
        self.places = tuple(places or ["op.yaml"] * len(problems))
        located = [
            Message("{place}: {problem}", place=place, problem=problem.full_text)
            for place, problem in zip(self.places, problems, strict=True)
        ]
        super().__init__(lines(*located))

    def __reduce__(self) -> tuple[Any, ...]:
        return SpecError, (self.problems, self.places)
