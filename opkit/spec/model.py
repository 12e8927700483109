"""What all parts of op.yaml share: they are frozen, refuse unknown keys, and say what is wrong."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, PlainValidator, ValidationError, model_validator

from opkit.base.errors import OpkitError
from opkit.spec.grammar import did_you_mean

Key = tuple[str | int, ...]


@dataclass(frozen=True)
class Problem:
    key: Key
    message: str
    about: str | None = None
    """The argument or output that is at fault, where the key names a list of them."""

    def under(self, parent: str) -> "Problem":
        return Problem((parent, *self.key), self.message, self.about)

    def __str__(self) -> str:
        path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in self.key)
        message = self.message if self.message.endswith((".", "?")) else self.message + "."
        return f"{path.lstrip('.')}: {message}" if path else message


class SpecError(OpkitError):
    """An op's description is wrong. `problems` lets a form show each beside its field."""

    def __init__(self, problems: Sequence[Problem], places: Sequence[str] | None = None) -> None:
        self.problems = tuple(problems)
        places = places or ["op.yaml"] * len(problems)
        lines = (f"{place}: {problem}" for place, problem in zip(places, problems, strict=True))
        super().__init__("\n".join(lines))


class Invalid(ValueError):
    """Raised by a validator to blame a key below the model that it validates."""

    def __init__(self, *key: str | int, message: str, about: str | None = None) -> None:
        super().__init__(message)
        self.key, self.about = key, about


class Model(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: Any) -> Any:
        for key in data if isinstance(data, dict) else ():
            if key not in cls.model_fields:
                hint = did_you_mean(str(key), cls.model_fields)
                raise Invalid(str(key), message=f"unknown key. {hint}")
        return data

    @classmethod
    def parse(cls, data: object) -> Self:
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            raise SpecError([_problem(details) for details in error.errors()]) from None

    def to_dict(self) -> dict[str, Any]:
        """Plain data that parses to an equal model."""
        return self.model_dump(mode="json", exclude_defaults=True)


def _problem(details: Any) -> Problem:
    key, cause = details["loc"], details.get("ctx", {}).get("error")
    if isinstance(cause, ValueError):
        return Problem(key + getattr(cause, "key", ()), str(cause), getattr(cause, "about", None))
    if details["type"] == "missing":
        return Problem(key, "this key is missing. Add it")
    expected = {
        "model_type": "should be a mapping of keys to values",
        "dict_type": "should be a mapping of keys to values",
        "tuple_type": "should be a list, such as [a, b]",
    }.get(details["type"], details["msg"].removeprefix("Input "))
    return Problem(key, f"{expected}, not {details['input']!r:.60}")


def from_text(parse: Callable[[str], Any]) -> PlainValidator:
    """A validator for a field that is written as a string in one of the small languages."""

    def validate(value: object) -> Any:
        if not isinstance(value, str):
            raise ValueError(f"should be text, not {value!r:.60}")
        return parse(value)

    return PlainValidator(validate)
