"""Calling an installed API by torch's spellings. This runs in a worker that has Paddle.

First some arguments are found that the API takes in Paddle's own spelling. A spelling of torch's
is accepted only if the same arguments, spelt that way, give the very same result. It is not enough
that no error is raised, as an API with `**kwargs` may swallow a keyword.

The first parameter of each public function is the worker's state, which these do not need.
"""

import importlib
import inspect
import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any, Literal, NamedTuple

import numpy as np

from opkit.base.messages import Message

Acceptance = Literal["accepted", "refused", "untried"]

_SHAPES = ((3, 3), (3,), (3, 3, 3), (3, 3, 3, 3))
_DTYPES = ("float32", "int64", "bool")
_PLAIN_VALUES = (1, 0, 2, -1, 0.5, [1], [3, 3], [1, 0], True, "float64", "int32", "sum")
_MOST_CALLS_PER_SHAPE = 100
_PADDLE_RAISES = (
    ArithmeticError,
    AssertionError,
    AttributeError,
    LookupError,
    MemoryError,
    OSError,
    RuntimeError,
    SystemError,
    TypeError,
    ValueError,
)


@dataclass(frozen=True)
class Spelling:
    """One way in which torch lets its function be called, and how Paddle's API took it."""

    text: str
    status: Acceptance
    detail: str = ""


class SpellingAttempt(NamedTuple):
    """What came of calling the API by one spelling."""

    status: Acceptance
    detail: str = ""


_NO_ARGUMENTS = SpellingAttempt("untried", Message("no arguments were found that the API takes"))


def look_up(_: object, names: list[str]) -> tuple[str, list[str]] | None:
    """Return the first of the dotted names that is installed, with its parameters."""
    for api in names:
        if inspect.isroutine(_function(api)):
            return api, [each.name for each in _parameters(api)]
    return None


def as_method(_: object, api: str, name: str) -> SpellingAttempt:
    method = _function(f"paddle.Tensor.{name}")
    if method is None:
        return SpellingAttempt("refused", Message("there is no such method"))
    call = _working_call(api)
    if call is None:
        return _NO_ARGUMENTS
    expected = _run(_function(api), call)
    return _judged(_run(method, call), expected)


def with_out(_: object, api: str) -> SpellingAttempt:
    function, call = _function(api), _working_call(api)
    if call is None:
        return _NO_ARGUMENTS
    paddle, expected = importlib.import_module("paddle"), _run(function, call)
    is_many = isinstance(expected, list | tuple)
    results = expected if is_many else [expected]
    if not all(map(paddle.is_tensor, results)):
        return SpellingAttempt("untried", Message("the API does not return tensors"))
    # Each element starts out unlike the result, so that an `out` that is left alone will show.
    arrays = [each.numpy() for each in results]
    blanks = [paddle.to_tensor(np.asarray(array == 0).astype(array.dtype)) for array in arrays]
    out = tuple(blanks) if is_many else blanks[0]
    got = _run(function, call, {"out": out})
    if not isinstance(got, Exception) and not _same(out, expected):
        return SpellingAttempt(
            "refused", Message("it is taken, but the result is not written to it")
        )
    return _judged(got, expected)


def by_keyword(_: object, api: str, keyword: str, ours: str | None) -> SpellingAttempt:
    """Try one of torch's keywords. `ours` is the parameter of Paddle's that it stands for."""
    function, call = _function(api), _working_call(api)
    if call is None:
        return _NO_ARGUMENTS
    expected = _run(function, call)
    if ours is None:
        got = _run(function, call, {keyword: None})
        if isinstance(got, TypeError) and "keyword" in str(got):
            return _judged(got, expected)
        return SpellingAttempt(
            "untried", Message("no parameter of Paddle's is known to stand for it")
        )
    if ours not in call:
        parameter = next(each for each in _parameters(api) if each.name == ours)
        return _by_optional_keyword(function, call, keyword, parameter, expected)
    # Once one argument goes by keyword, all that follow it must too.
    names = list(call)
    at = names.index(ours)
    earlier = {name: call[name] for name in names[:at]}
    later = {keyword if name == ours else name: call[name] for name in names[at:]}
    return _judged(_run(function, earlier, later), expected)


def _by_optional_keyword(
    function: Any, call: Mapping[str, Any], keyword: str, parameter: inspect.Parameter, usual: Any
) -> SpellingAttempt:
    """Try a keyword with a value that changes the result, so that it shows if it is swallowed."""
    tried = [(value, _run(function, call, {parameter.name: value})) for value in _values(parameter)]
    working = [(value, result) for value, result in tried if not isinstance(result, Exception)]
    for value, result in working:
        if not _same(result, usual):
            return _judged(_run(function, call, {keyword: value}), result)
    if working:  # No value changes the result, but an error would still be a refusal.
        got = _run(function, call, {keyword: working[0][0]})
        if isinstance(got, Exception):
            return _judged(got, usual)
    reason = Message(
        "no value of {parameter} was found that changes the result", parameter=parameter.name
    )
    return SpellingAttempt("untried", reason)


def all_keywords(_: object, api: str, pairs: Mapping[str, str]) -> list[Spelling]:
    """Try torch's keywords all at once, which is the only way that an API of two signatures takes.

    `pairs` has torch's name for each of Paddle's. If the call is refused, nothing is returned.
    """
    function, call = _function(api), _working_call(api)
    if call is None:
        return []
    expected = _run(function, {}, call)
    for parameter in _parameters(api):
        if parameter.name not in pairs or parameter.default is parameter.empty:
            continue
        for value in _values(parameter):
            result = _run(function, {}, {**call, parameter.name: value})
            if not isinstance(result, Exception) and not _same(result, expected):
                call, expected = {**call, parameter.name: value}, result
                break
    got = _run(function, {}, {pairs.get(name, name): value for name, value in call.items()})
    if isinstance(got, TypeError):
        return []
    if not isinstance(got, Exception) and _same(got, expected):
        attempt = SpellingAttempt("accepted", Message("only with torch's other keywords"))
    else:
        attempt = SpellingAttempt(
            "untried",
            Message(
                "it is taken with torch's other keywords, but no like result could be compared"
            ),
        )
    return [Spelling(f"{pairs[name]}=", *attempt) for name in call if name in pairs]


def _judged(got: Any, expected: Any) -> SpellingAttempt:
    if isinstance(got, Exception):
        return SpellingAttempt("refused", f"{type(got).__name__}: {got}".strip().splitlines()[0])
    if _same(got, expected):
        return SpellingAttempt("accepted")
    return SpellingAttempt(
        "refused", Message("it is taken, but gives another result than Paddle's spelling")
    )


def _function(api: str) -> Any:
    """Return what a dotted name means in the installed Paddle, or None."""
    paddle: Any = importlib.import_module("paddle")
    return reduce(lambda owner, name: getattr(owner, name, None), api.split(".")[1:], paddle)


def _parameters(api: str) -> list[inspect.Parameter]:
    """Return the API's named parameters, without `name` and `out`."""
    try:
        found = inspect.signature(_function(api)).parameters.values()
    except ValueError:
        return []
    named = [each for each in found if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    return [each for each in named if each.name not in ("name", "out")]


def _working_call(api: str) -> dict[str, Any] | None:
    """Return values for the API's required parameters with which it raises no error."""
    required = [each for each in _parameters(api) if each.default is each.empty]
    for dtype, shape in itertools.product(_DTYPES, _SHAPES):
        choices = itertools.product(*(_values(each, shape, dtype) for each in required))
        for values in itertools.islice(choices, _MOST_CALLS_PER_SHAPE):
            call = {each.name: value for each, value in zip(required, values, strict=True)}
            if not isinstance(_run(_function(api), call), Exception):
                return call
    return None


def _values(
    parameter: inspect.Parameter, shape: tuple[int, ...] = _SHAPES[0], dtype: str = _DTYPES[0]
) -> Iterator[Any]:
    """Yield values that the parameter may take, the likeliest first. Arrays stand for tensors."""
    hint = str(parameter.annotation)
    if isinstance(parameter.default, bool):
        yield not parameter.default
        return
    if "Tensor" in hint.partition("|")[0] or parameter.annotation is parameter.empty:
        data = np.random.default_rng(list(parameter.name.encode())).uniform(0.1, 0.9, shape)
        if dtype != "float32":
            data = (data * 3).astype("int64")
        tensor = data.astype(dtype)
        yield [tensor, tensor] if "[Tensor" in hint else tensor
        yield np.array([2, 0, 1])  # For indices, or a permutation.
        yield np.eye(3, dtype=dtype) * 2  # For a matrix that must be positive definite.
    yield from _PLAIN_VALUES


def _run(
    function: Callable[..., Any],
    positional: Mapping[str, Any],
    keywords: Mapping[str, Any] | None = None,
) -> Any:
    """Return the result or the error. Tensors are made afresh, as an API may write to them."""
    paddle = importlib.import_module("paddle")

    def fresh(value: Any) -> Any:
        if isinstance(value, list):
            return [fresh(each) for each in value]
        return paddle.to_tensor(value) if isinstance(value, np.ndarray) else value

    paddle.seed(0)
    try:
        args = [fresh(value) for value in positional.values()]
        kwargs = {name: fresh(value) for name, value in (keywords or {}).items()}
        return function(*args, **kwargs)
    except _PADDLE_RAISES as error:
        return error


def _same(left: Any, right: Any) -> bool:
    if isinstance(left, list | tuple) and isinstance(right, list | tuple):
        return len(left) == len(right) and all(map(_same, left, right))
    if hasattr(left, "numpy") and hasattr(right, "numpy"):
        a, b = left.numpy(), right.numpy()
        return bool(a.dtype == b.dtype and np.array_equal(a, b, equal_nan=True))
    return type(left) is type(right) and bool(np.all(left == right))
