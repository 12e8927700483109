"""From a config line to a case: the API's arguments are matched to the op's, and given values."""

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from opkit.base.messages import Message
from opkit.check.cases import values
from opkit.check.cases.case import Case, CaseKind
from opkit.check.cases.config_lines import ConfigLine, TensorConfig
from opkit.check.cases.constraints import Constraints
from opkit.check.cases.given import complete_args, dtype_under_check
from opkit.run.calls import ApiCall, Given
from opkit.run.limits import why_too_large
from opkit.run.tensors import Args, items_of, tensors_of, with_tensors
from opkit.spec.dtypes import DTYPES, dtype_of
from opkit.spec.grammar import Arg
from opkit.spec.op_spec import OpSpec

_MOST_IN_A_LINE = 2**22
"""In all of a line's tensors, at scale 1. References and their differences take many times that."""

_EMPTY_SHARE = 16
_ALIASES = {"input": "x", "other": "y", "dim": "axis", "keepdims": "keepdim", "keep_dim": "keepdim"}
_NO_DEFAULT = inspect.Parameter.empty


@dataclass(frozen=True)
class LineCases:
    spec: OpSpec
    seed: int
    scale: float
    prepare: Callable[[Case], Case | None]

    def case_for(self, line: ConfigLine, parameters: dict[str, Any]) -> Case:
        """Return a line's case, given the API's defaults. Raises `ValueError` if it has none."""
        positional, keywords = line.arguments()
        parameters = parameters or {arg.python_name: _NO_DEFAULT for arg in self.spec.call_args}
        if len(positional) > len(parameters):
            raise ValueError(Message("it has more arguments than {api} takes", api=line.api))
        written = dict(zip(parameters, positional, strict=False)) | keywords
        self._require_small(written)
        matched = self._match([*parameters, *keywords], written)
        for name in written.keys() - matched.keys() - {"name"}:
            if written[name] != parameters.get(name, _NO_DEFAULT):
                raise ValueError(Message("it sets {name}, which op.yaml does not have", name=name))
        given = {
            arg: value
            for name, arg in matched.items()
            if (value := written.get(name, parameters.get(name, _NO_DEFAULT))) is not _NO_DEFAULT
        }
        args, constants = self._args(given, np.random.default_rng([self.seed, line.number]))

        def passed(name: str) -> Any:
            is_tensor = name in matched and bool(_tensors_in(written[name]))
            return Given(matched[name].name) if is_tensor else written[name]

        call = ApiCall(
            line.api,
            tuple(map(passed, list(parameters)[: len(positional)])),
            {name: passed(name) for name in keywords},
        )
        case = Case(
            CaseKind.CONFIG_LINE,
            Message("config"),
            dtype_under_check(self.spec, args),
            args,
            seed=line.number,
        )
        return replace(self._prepared(case), line=line.title, call=call, constants=constants)

    def _require_small(self, written: dict[str, Any]) -> None:
        shapes = [each.shape for value in written.values() for each in _tensors_in(value)]
        # An empty tensor's other sizes count a little: reducing it can give that many results.
        elements = sum(math.prod(s) or math.prod(filter(None, s)) // _EMPTY_SHARE for s in shapes)
        if elements > (most := round(_MOST_IN_A_LINE * self.scale)):
            raise ValueError(
                Message(
                    "it is too large: {elements:,} elements, and the limit is {most:,}",
                    elements=elements,
                    most=most,
                )
            )
        if why := why_too_large(elements):
            raise ValueError(Message("it is too large: {why}", why=why))

    def _match(self, names: list[str], written: dict[str, Any]) -> dict[str, Arg]:
        """Match by name, then by order: tensors with tensors, and a lone attribute left over."""
        free = {_ALIASES.get(arg.name, arg.name): arg for arg in self.spec.call_args}
        names = [name for name in dict.fromkeys(names) if name != "name"]
        matched = {}
        for name in sorted(names, key=lambda name: name not in written):
            if arg := free.pop(_ALIASES.get(name, name.removesuffix("_")), None):
                matched[name] = arg
        left = [name for name in names if name not in matched]
        if self.spec.kind.has_arguments_of_api:
            # Its arguments are the start of the API's, whatever they are called.
            pairs = zip(names, self.spec.call_args, strict=False)
            return matched | {n: arg for n, arg in pairs if n in left and arg in free.values()}
        tensors = [name for name in left if _tensors_in(written.get(name))]
        matched |= zip(tensors, (arg for arg in free.values() if arg.is_tensor), strict=False)
        others = [name for name in left if name in written and name not in tensors]
        attributes = [arg for arg in free.values() if not arg.is_tensor]
        return matched | ({others[0]: attributes[0]} if len(others) == len(attributes) == 1 else {})

    def _args(self, given: dict[Arg, Any], rng: np.random.Generator) -> tuple[Args, frozenset[str]]:
        """Return the arguments, and the inputs for which the line has a plain number."""
        dtypes = [each.dtype for value in given.values() for each in _tensors_in(value)]
        made, constants = {}, set()
        for arg, value in given.items():
            tensors = _tensors_in(value)
            if tensors and not arg.is_tensor:
                raise ValueError(
                    Message("it gives a tensor for {arg}, and so no value", arg=arg.name)
                )
            if tensors:
                arrays = [np.zeros(each.shape, DTYPES[each.dtype].numpy) for each in tensors]
                value = arrays[0] if isinstance(value, TensorConfig) else arrays
            elif arg.is_tensor and value is not None:
                constants.add(arg.name)
            elif (
                value is None
                and arg.default is not None
                and not self.spec.kind.has_arguments_of_api
            ):
                continue
            made[arg.name] = value
        args = complete_args(self.spec, made, [*dtypes, *self.spec.dtypes][0])
        return self._with_values(args, rng, constants), frozenset(constants)

    def _with_values(self, args: Args, rng: np.random.Generator, constants: set[str]) -> Args:
        """Return the arguments with values in their tensors, which may depend on the shapes."""
        constraints = Constraints.of(self.spec, args)
        filled = {
            ref: values.fill_input(
                values.ORDINARY, constraints, ref.name, array.shape, dtype_of(array), rng
            )
            for ref, array in tensors_of(args).items()
            if ref.name not in constants
        }
        return with_tensors(args, filled)

    def _prepared(self, case: Case) -> Case:
        """`prepare` may choose the values, and nothing that the line fixes."""

        def outline(each: Case) -> object:
            plain = {
                k: v
                for k, v in each.args.items()
                if (a := self.spec.forward.arg(k)) and not a.is_tensor
            }
            return plain, {label: (a.shape, a.dtype) for label, a in each.tensors.items()}

        prepared = self.prepare(case)
        if prepared is None or outline(prepared) != outline(case):
            raise ValueError(
                Message("prepare drops it, or changes its shapes, dtypes or attributes")
            )
        return prepared


def _tensors_in(value: Any) -> list[TensorConfig]:
    return [item for item in items_of(value) if isinstance(item, TensorConfig)]
