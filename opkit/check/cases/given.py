"""Cases that the user writes, as dicts of arguments."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from opkit.base.messages import Message, joined, message_of, sentences
from opkit.check.cases.case import Case, CaseKind
from opkit.run.limits import why_too_large
from opkit.run.tensors import Args, tensors_of
from opkit.spec.dtypes import DTYPES, Array
from opkit.spec.grammar import Arg, did_you_mean
from opkit.spec.op_spec import OpSpec


class UnknownArgumentError(ValueError):
    """A case names an argument that the op does not have. The message is whole sentences."""


def complete_args(spec: OpSpec, given: object, dtype: str) -> Args:
    """Return the arguments in order, with defaults filled in. Raises `ValueError`."""
    if not isinstance(given, Mapping):
        kind = type(given).__name__
        raise ValueError(Message("a case must be a dict of arguments, not {kind}", kind=kind))
    names = [arg.name for arg in spec.forward.args]
    for name in given:
        if name not in names:
            unknown = Message("{name} is no argument.", name=name)
            raise UnknownArgumentError(sentences(unknown, did_you_mean(str(name), names)))
    args: Args = {}
    for arg in spec.call_args:
        try:
            args[arg.name] = _value_of(spec, arg, given, dtype)
        except (ValueError, TypeError) as error:
            raise ValueError(joined(": ", [arg.name, message_of(error)])) from None
    return args


def as_sentence(error: ValueError) -> str:
    """Return what `complete_args` raised, with a full stop at its end."""
    if isinstance(error, UnknownArgumentError):
        return message_of(error)
    return Message("{problem}.", problem=error)


def _value_of(spec: OpSpec, arg: Arg, given: Mapping[str, Any], dtype: str) -> Any:
    value, is_optional = given.get(arg.name), arg.name in spec.forward.optional
    if value is not None:
        if not arg.is_tensor:
            return arg.type.coerce(value)
        dtype = spec.domain(arg.name).dtype or dtype
        return (
            [_tensor(item, dtype) for item in value] if arg.type.is_list else _tensor(value, dtype)
        )
    if arg.name not in given:
        if arg.default is not None:
            return arg.default_value
        if arg.type.kind == "dtype":
            return dtype
    if is_optional or (arg.name in given and not arg.is_tensor):
        return None
    raise ValueError(Message("it is missing, and has no default"))


def _tensor(value: Any, fallback_dtype: str) -> Array:
    is_typed = hasattr(value, "dtype")
    array = np.asarray(value, None if is_typed else DTYPES[fallback_dtype].numpy)
    if why := why_too_large(array.size):
        raise ValueError(Message("it has {too_many}", too_many=why))
    if array.dtype.name not in DTYPES:
        raise ValueError(Message("{dtype} is no dtype of Paddle's", dtype=array.dtype))
    return np.array(array, order="C")


def dtype_under_check(spec: OpSpec, args: Args) -> str:
    """Return the dtype of the first input whose dtype op.yaml does not fix."""
    for arg in spec.call_args:
        if arg.is_tensor and not spec.domain(arg.name).dtype:
            for array in tensors_of({arg.name: args[arg.name]}).values():
                return str(array.dtype.name)
        elif arg.type.kind == "dtype" and args[arg.name] in spec.dtypes:
            return str(args[arg.name])
    return spec.dtypes[0]


def given_case(spec: OpSpec, args: Args) -> Case:
    return Case(CaseKind.GIVEN, Message("given"), dtype_under_check(spec, args), args)
