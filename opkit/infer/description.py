"""What has been worked out of a function so far, and the op.yaml and reference.py that say it."""

import json
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from opkit.infer.formulas import Reference
from opkit.infer.signatures import Signature
from opkit.run.tensors import Args, items_of
from opkit.spec.grammar import Arg, join
from opkit.spec.op_spec import FORMAT, OpSpec

Cases = dict[str, dict[str, Any]]
"""That key of op.yaml, as plain data."""


class UndescribedError(Exception):
    """Its message says why no description can be worked out."""

    def __init__(self, reason: str, *, has_compared: bool = False) -> None:
        super().__init__(reason)
        self.has_compared = has_compared
        """Whether Paddle has answered a call that torch took, with other results."""


def is_tensor(value: Any) -> bool:
    """Return whether a value is a tensor or a list of them."""
    return any(isinstance(item, np.ndarray) for item in items_of(value))


def type_for(value: Any) -> str | None:
    """Return the type in op.yaml that holds a value, or None if none does."""
    if not isinstance(value, list):
        names = {np.ndarray: "Tensor", bool: "bool", int: "int64_t", float: "double", str: "str"}
        return "Scalar" if value is None else names.get(type(value))
    kinds = set(map(type, value))
    if kinds <= {int}:
        return "IntArray"
    if kinds <= {int, float}:
        return "double[]"
    return "Tensor[]" if kinds == {np.ndarray} else None


@dataclass(frozen=True)
class Description:
    name: str
    signature: Signature
    reference: Reference
    sample: Args
    """A call on which Paddle and the reference agree."""
    dtypes: tuple[str, ...]
    types: dict[str, str]
    """The type of each parameter in op.yaml."""
    cases: Cases
    output: str = "Tensor(out)"
    integer_outputs: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()
    inplace: str = ""
    fixed: tuple[str, ...] = ()
    """The attributes that are tried at one value alone."""
    assumptions: tuple[str, ...] = ()

    @property
    def tensors(self) -> list[str]:
        return [name for name, value in self.sample.items() if is_tensor(value)]

    @property
    def reference_text(self) -> str:
        return self.reference.text([each.name for each in self.signature])

    def with_cases(self, cases: Cases) -> "Description":
        """Return it with these keys changed, or removed if they are None."""
        merged = dict(self.cases)
        for name, changes in cases.items():
            domain = merged.get(name, {}) | changes
            merged[name] = {key: value for key, value in domain.items() if value is not None}
        return replace(self, cases=merged)

    def assuming(self, assumption: str) -> "Description":
        return replace(self, assumptions=(*self.assumptions, assumption))

    @property
    def args(self) -> list[Arg]:
        found = []
        for each in self.signature:
            type_name = self.types[each.name]
            has_default = each.default is not None and not each.is_required
            is_written = has_default and _is_written_as(each.default, type_name)
            found.append(Arg(type_name, each.name, _in_cpp(each.default) if is_written else None))
        return found

    def spec(self, builtin: str) -> OpSpec:
        forward = {"op": self.name, "args": f"({join(self.args)})", "output": self.output}
        more = {"optional": join(self.optional), "inplace": self.inplace}
        return OpSpec.parse(
            {
                "format": FORMAT,
                "forward": forward | {key: text for key, text in more.items() if text},
                "dtypes": list(self.dtypes),
                "builtin": builtin,
                "strict": False,
                "cases": {name: self.cases[name] for name in self.sample if self.cases.get(name)},
            }
        )


def _is_written_as(value: Any, type_name: str) -> bool:
    own = type_for(value)
    return own == type_name or (own, type_name) == ("int64_t", "double")


def _in_cpp(value: Any) -> str:
    if isinstance(value, list):
        return "{" + ", ".join(map(_in_cpp, value)) + "}"
    if isinstance(value, float) and math.isinf(value):
        return "INFINITY" if value > 0 else "-INFINITY"
    return json.dumps(value)
