"""What all parts of op.yaml share: they are frozen, refuse unknown keys, and say what is wrong."""

from collections.abc import Callable
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, PlainValidator, ValidationError, model_validator

from opkit.base.messages import Message, template
from opkit.spec.grammar import did_you_mean
from opkit.spec.problems import Invalid, Problem, SpecError

_WRONG_TYPE = {
    "model_type": template("should be a mapping of keys to values, not {given!r:.60}"),
    "dict_type": template("should be a mapping of keys to values, not {given!r:.60}"),
    "tuple_type": template("should be a list, such as [a, b], not {given!r:.60}"),
    "string_type": template("should be a valid string, not {given!r:.60}"),
    "bool_type": template("should be a valid boolean, not {given!r:.60}"),
}
"""By pydantic's name for an error. For any other, its own words are used."""


class Model(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        for key in data:
            if key not in cls.model_fields:
                raise Invalid(
                    str(key),
                    message=Message("unknown key"),
                    suggestion=did_you_mean(str(key), cls.model_fields),
                )
        return data

    @classmethod
    def parse(cls, data: object) -> Self:
        """Return the model of plain data. Raises `SpecError`."""
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            raise SpecError([_problem(details) for details in error.errors()]) from None

    def to_dict(self) -> dict[str, Any]:
        """Return plain data that parses to an equal model."""
        return self.model_dump(mode="json", exclude_defaults=True)


def _problem(details: Any) -> Problem:
    """Return the problem that one item of `ValidationError.errors()` stands for."""
    key, given = details["loc"], details["input"]
    # pydantic keeps the exception that a validator raised, and so its message is not flattened.
    cause = details.get("ctx", {}).get("error")
    if isinstance(cause, ValueError):
        return Problem.of_error(cause).under(*key)
    if details["type"] == "missing":
        return Problem(key, Message("this key is missing. Add it"))
    if details["type"] in _WRONG_TYPE:
        return Problem(key, Message(_WRONG_TYPE[details["type"]], given=given))
    expected = details["msg"].removeprefix("Input ")
    return Problem(key, Message("{expected}, not {given!r:.60}", expected=expected, given=given))


def from_text(parse: Callable[[str], Any]) -> PlainValidator:
    """Return a validator for a field that is a string in one of the small languages."""

    def validate(value: object) -> Any:
        if not isinstance(value, str):
            raise ValueError(Message("should be text, not {given!r:.60}", given=value))
        return parse(value)

    return PlainValidator(validate)
