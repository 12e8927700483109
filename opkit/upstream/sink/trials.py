"""Calling an installed API by torch's spellings. This runs in a worker that has Paddle."""

import importlib
import inspect
import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any, Literal

import numpy as np

Status = Literal["accepted", "refused", "untried"]

_SHAPES = ((3, 3), (3,), (3, 3, 3), (3, 3, 3, 3))
_DTYPES = ("float32", "int64", "bool")
_MOST_CALLS = 400
_PADDLE_RAISES = (
    *(TypeError, ValueError, RuntimeError, LookupError, AssertionError, AttributeError),
    *(OSError, ArithmeticError, MemoryError, SystemError),
)


@dataclass(frozen=True)
class Spelling:
    text: str
    status: Status
    detail: str = ""


def look_up(_: object, names: list[str]) -> tuple[str, list[str]] | None:
    """The first that is installed, with its parameters."""
    for api in names:
        if inspect.isroutine(_function(api)):
            return api, [each.name for each in _parameters(api)]
    return None


def attempt(_: object, api: str, text: str, ours: str | None) -> Spelling:
    """`text` is `name=`, or `Tensor.name`. `ours` is the parameter that a keyword stands for."""
    function, parameters = _function(api), _parameters(api)
    if text.startswith("Tensor.") and _function(f"paddle.{text}") is None:
        return Spelling(text, "refused", "there is no such method")
    if (base := _working_call(api)) is None:
        return Spelling(text, "untried", "no arguments were found that the API takes")
    expected, keyword = _run(function, base), text.rstrip("=")
    if text.startswith("Tensor."):
        return _judged(text, _run(_function(f"paddle.{text}"), base), expected)
    if keyword == "out":
        return _attempt_out(function, base, expected)
    if ours is None:
        said = _run(function, base, {keyword: None})
        if isinstance(said, TypeError) and "keyword" in str(said):
            return _judged(text, said, expected)
        return Spelling(text, "untried", "no parameter of Paddle's is known to stand for it")
    if ours not in base:
        # With the default, a keyword that is swallowed would look like one that is understood.
        parameter = next(each for each in parameters if each.name == ours)
        tried = [
            (v, _run(function, base, {ours: v})) for v in _values(parameter, _SHAPES[0], "float32")
        ]
        working = [(v, result) for v, result in tried if not isinstance(result, Exception)]
        for value, result in working:
            if not _same(result, expected):
                return _judged(text, _run(function, base, {keyword: value}), result)
        value = working[0][0] if working else parameter.default
        said = _run(function, base, {keyword: value})
        if working and isinstance(said, Exception):
            return _judged(text, said, expected)
        return Spelling(text, "untried", f"no value of {ours} was found that changes the result")
    at = list(base).index(ours)
    later = {keyword if name == ours else name: base[name] for name in list(base)[at:]}
    return _judged(text, _run(function, dict(list(base.items())[:at]), later), expected)


def attempt_together(_: object, api: str, pairs: Mapping[str, str]) -> list[Spelling]:
    """Some APIs have two signatures, and take torch's keywords only all at once."""
    function, call = _function(api), _working_call(api)
    if call is None:
        return []
    expected = _run(function, {}, call)
    for each in (p for p in _parameters(api) if p.name in pairs and p.default is not p.empty):
        for value in _values(each, _SHAPES[0], "float32"):
            result = _run(function, {}, {**call, each.name: value})
            if not isinstance(result, Exception) and not _same(result, expected):
                call, expected = {**call, each.name: value}, result
                break
    got = _run(function, {}, {pairs.get(name, name): value for name, value in call.items()})
    texts = [f"{pairs[name]}=" for name in call if name in pairs]
    if isinstance(got, TypeError):
        return []
    if not isinstance(got, Exception) and _same(got, expected):
        return [Spelling(text, "accepted", "only with torch's other keywords") for text in texts]
    detail = "it is taken with torch's other keywords, but no like result could be compared"
    return [Spelling(text, "untried", detail) for text in texts]


def _attempt_out(function: Any, base: Mapping[str, Any], expected: Any) -> Spelling:
    paddle, is_many = importlib.import_module("paddle"), isinstance(expected, list | tuple)
    if not all(map(paddle.is_tensor, expected if is_many else [expected])):
        return Spelling("out=", "untried", "the API does not return tensors")
    blanks = [
        paddle.to_tensor(np.asarray(e.numpy() == 0).astype(e.numpy().dtype))
        for e in (expected if is_many else [expected])
    ]
    out = tuple(blanks) if is_many else blanks[0]
    said = _run(function, base, {"out": out})
    if not isinstance(said, Exception) and not _same(out, expected):
        return Spelling("out=", "refused", "it is taken, but the result is not written to it")
    return _judged("out=", said, expected)


def _judged(text: str, got: Any, expected: Any) -> Spelling:
    if isinstance(got, Exception):
        return Spelling(text, "refused", f"{type(got).__name__}: {got}".strip().splitlines()[0])
    if _same(got, expected):
        return Spelling(text, "accepted")
    return Spelling(text, "refused", "it is taken, but gives another result than Paddle's spelling")


def _function(api: str) -> Any:
    paddle: Any = importlib.import_module("paddle")
    return reduce(lambda owner, name: getattr(owner, name, None), api.split(".")[1:], paddle)


def _parameters(api: str) -> list[inspect.Parameter]:
    try:
        found = inspect.signature(_function(api)).parameters.values()
    except ValueError:
        return []
    named = [each for each in found if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    return [each for each in named if each.name not in ("name", "out")]


def _working_call(api: str) -> dict[str, Any] | None:
    required = [each for each in _parameters(api) if each.default is each.empty]
    for dtype, shape in itertools.product(_DTYPES, _SHAPES):
        choices = itertools.product(*(list(_values(each, shape, dtype)) for each in required))
        for values in itertools.islice(choices, _MOST_CALLS // len(_SHAPES)):
            call = {each.name: value for each, value in zip(required, values, strict=True)}
            if not isinstance(_run(_function(api), call), Exception):
                return call
    return None


def _values(parameter: inspect.Parameter, shape: tuple[int, ...], dtype: str) -> Iterator[Any]:
    hint = str(parameter.annotation)
    if isinstance(parameter.default, bool):
        yield not parameter.default
        return
    if "Tensor" in hint.partition("|")[0] or parameter.annotation is parameter.empty:
        data = np.random.default_rng(list(parameter.name.encode())).uniform(0.1, 0.9, shape)
        tensor = (data if dtype == "float32" else (data * 3).astype("int64")).astype(dtype)
        yield [tensor, tensor] if "[Tensor" in hint else tensor
        yield from (np.array([2, 0, 1]), np.eye(3, dtype=dtype) * 2)
    yield from (1, 0, 2, -1, 0.5, [1], [3, 3], [1, 0], True, "float64", "int32", "sum")


def _run(
    function: Callable[..., Any], call: Mapping[str, Any], keywords: Mapping[str, Any] | None = None
) -> Any:
    """The result or the error. Tensors are made afresh, as an API may write to them."""
    paddle = importlib.import_module("paddle")

    def fresh(value: Any) -> Any:
        if isinstance(value, list):
            return [fresh(each) for each in value]
        return paddle.to_tensor(value) if isinstance(value, np.ndarray) else value

    paddle.seed(0)
    try:
        return function(
            *map(fresh, call.values()), **{k: fresh(v) for k, v in (keywords or {}).items()}
        )
    except _PADDLE_RAISES as error:
        return error


def _same(left: Any, right: Any) -> bool:
    if isinstance(left, list | tuple) and isinstance(right, list | tuple):
        return len(left) == len(right) and all(map(_same, left, right))
    if hasattr(left, "numpy") and hasattr(right, "numpy"):
        a, b = left.numpy(), right.numpy()
        return bool(a.dtype == b.dtype and np.array_equal(a, b, equal_nan=True))
    return type(left) is type(right) and bool(np.all(left == right))
