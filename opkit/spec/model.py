"""What all parts of op.yaml share: they are frozen, refuse unknown keys, and say what is wrong.

A model is a plain dataclass, which pydantic validates and prints. pydantic is imported only for
that, since a worker in another environment is handed models and may not have it.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, TypeVar

from opkit.base.messages import Message, template
from opkit.spec.grammar import did_you_mean
from opkit.spec.problems import Invalid, Problem, SpecError

if TYPE_CHECKING:
    from pydantic import TypeAdapter

AnyModel = TypeVar("AnyModel", bound="Model")

_WRONG_TYPE = {
    "dataclass_type": template("should be a mapping of keys to values, not {given!r:.60}"),
    "dict_type": template("should be a mapping of keys to values, not {given!r:.60}"),
    "tuple_type": template("should be a list, such as [a, b], not {given!r:.60}"),
    "string_type": template("should be a valid string, not {given!r:.60}"),
    "bool_type": template("should be a valid boolean, not {given!r:.60}"),
}
"""By pydantic's name for an error. For any other, its own words are used."""


@dataclass(frozen=True)
class Model:
    @classmethod
    def parse(cls: type[AnyModel], data: object) -> AnyModel:
        """Return the model of plain data. Raises `SpecError`."""
        from pydantic import ValidationError

        try:
            model: AnyModel = _adapter(cls).validate_python(data)
        except ValidationError as error:
            raise SpecError([_problem(details) for details in error.errors()]) from None
        return model

    @classmethod
    def parse_json(cls: type[AnyModel], text: str) -> AnyModel:
        """Return the model that `to_json` wrote. Raises pydantic's `ValidationError`."""
        model: AnyModel = _adapter(cls).validate_json(text)
        return model

    def to_dict(self) -> dict[str, Any]:
        """Return plain data that parses to an equal model."""
        return dict(_adapter(type(self)).dump_python(self, mode="json", exclude_defaults=True))

    def to_json(self, *, indent: int | None = None, exclude_defaults: bool = False) -> str:
        adapter = _adapter(type(self))
        return adapter.dump_json(self, indent=indent, exclude_defaults=exclude_defaults).decode()

    @classmethod
    def tidied(cls, data: dict[Any, Any]) -> dict[Any, Any]:
        """Return the data as it is to be parsed."""
        return data

    def require_consistent(self) -> None:
        """Raise `Invalid` if fields that have each been parsed do not fit together."""

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> Any:
        from pydantic_core import core_schema

        schema = core_schema.no_info_before_validator_function(cls._before, handler(source))
        return core_schema.no_info_after_validator_function(cls._after, schema)

    @classmethod
    def _before(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        known = [each.name for each in fields(cls)]
        for key in data:
            if key not in known:
                raise Invalid(
                    str(key),
                    message=Message("unknown key"),
                    suggestion=did_you_mean(str(key), known),
                )
        return cls.tidied(data)

    def _after(self) -> "Model":
        self.require_consistent()
        return self


_adapters: dict[type, "TypeAdapter[Any]"] = {}


def _adapter(model: type) -> "TypeAdapter[Any]":
    from pydantic import TypeAdapter

    if model not in _adapters:
        _adapters[model] = TypeAdapter(model)
    return _adapters[model]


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


@dataclass(frozen=True)
class Annotation:
    """In `Annotated`, it stands for the class of pydantic's that has this name."""

    name: str
    function: Callable[[Any], Any]

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        import pydantic

        annotation = getattr(pydantic, self.name)(self.function)
        return annotation.__get_pydantic_core_schema__(source, handler)


def parsed_by(function: Callable[[Any], Any]) -> Annotation:
    return Annotation("PlainValidator", function)


def tidied_by(function: Callable[[Any], Any]) -> Annotation:
    return Annotation("BeforeValidator", function)


def checked_by(function: Callable[[Any], Any]) -> Annotation:
    return Annotation("AfterValidator", function)


def printed_by(function: Callable[[Any], Any]) -> Annotation:
    return Annotation("PlainSerializer", function)


def from_text(parse: Callable[[str], Any]) -> Annotation:
    """Return the annotation of a field that is a string in one of the small languages."""

    def validate(value: object) -> Any:
        if not isinstance(value, str):
            raise ValueError(Message("should be text, not {given!r:.60}", given=value))
        return parse(value)

    return parsed_by(validate)
