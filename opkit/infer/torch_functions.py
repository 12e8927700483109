"""The draft of a new op that does what a function of torch's does, with that as its reference."""

import re
from contextlib import closing
from dataclasses import dataclass, replace

from opkit.base.errors import OpkitError
from opkit.base.messages import Message, message_of
from opkit.build.paddle_install import find_paddle_install
from opkit.infer import in_torch
from opkit.infer.adapters import Adapter
from opkit.infer.describing import describe, without_fixed_defaults
from opkit.infer.description import Description, UndescribedError
from opkit.infer.docstrings import Call
from opkit.infer.formulas import Reference, TorchCall
from opkit.infer.probing import Prober, torch_worker
from opkit.infer.signatures import ApiParameter, Required, Signature, bind
from opkit.run.host.handle import WorkerDiedError
from opkit.spec.draft import Draft
from opkit.spec.grammar import join

_PADDLES_NAMES = {
    "input": "x",
    "A": "x",
    "tensors": "x",
    "other": "y",
    "dim": "axis",
    "dims": "axis",
    "target": "label",
}
_NO_ARGUMENTS = (
    "inplace",
    "out",
    "layout",
    "device",
    "pin_memory",
    "generator",
    "size_average",
    "reduce",
)


@dataclass(frozen=True)
class DraftWithReference:
    draft: Draft
    reference: str


def draft_from_torch(function: str, name: str) -> DraftWithReference:
    """`function` is a dotted name, and `name` is the op's. Raises `OpkitError`."""
    function = re.sub(r"^F\.", "nn.functional.", function.strip())
    function = f"torch.{function.removeprefix('torch.')}"
    with closing(torch_worker()) as worker:
        overloads = worker.call(in_torch.signatures, [function]).get(function)
        if not overloads:
            raise OpkitError(
                Message(
                    "torch has no function {function!r} whose arguments can be read. Give a dotted "
                    "name, such as torch.special.erfcx.",
                    function=function,
                )
            )
        try:
            calls = worker.call(in_torch.example_calls, function)
        except WorkerDiedError:
            calls = []
    reasons = []
    for theirs in sorted(overloads, key=_richness, reverse=True):
        try:
            return _drafted(_described(function, name, theirs, calls))
        except UndescribedError as error:
            reasons.append(message_of(error))
    raise OpkitError(
        Message(
            "The arguments of {function} cannot be worked out: {reason}. Give them by hand.",
            function=function,
            reason=reasons[0],
        )
    )


def _richness(signature: Signature) -> tuple[bool, int, int]:
    """An overload for named dimensions is of no use. Of the others, the fullest comes first."""
    has_names = any(each.is_axis and "str" in each.kinds for each in signature)
    return not has_names, sum(each.takes_tensor for each in signature), len(signature)


def _described(function: str, name: str, theirs: Signature, calls: list[Call]) -> Description:
    pairs: dict[str, str] = {}
    ours = []
    # In ops.yaml the tensors come first, and no attribute can be None.
    for each in sorted(theirs, key=lambda each: not each.takes_tensor):
        is_unset = each.default is None and not (each.takes_tensor or each.is_axis)
        if not is_unset and each.name not in _NO_ARGUMENTS:
            own = _PADDLES_NAMES.get(each.name, each.name)
            ours.append(_as_ours(each, each.name if own in pairs else own))
            pairs[ours[-1].name] = each.name
    examples = [
        {own: args[other] for own, other in pairs.items()}
        for args in filter(None, (bind(theirs, *call) for call in calls))
    ]
    examples = [
        args for args in examples if all(args[p.name] is not None or p.takes_tensor for p in ours)
    ]
    reference = Reference(Adapter(), TorchCall(function, theirs, pairs), frozenset(pairs))
    with closing(Prober(find_paddle_install(), None)) as prober:
        description = describe(prober, name, tuple(ours), examples, [reference])
    return without_fixed_defaults(description, only_last=False)


def _as_ours(parameter: ApiParameter, name: str) -> ApiParameter:
    if parameter.takes_tensor:
        return replace(parameter, name=name, is_keyword_only=False)
    default = Required.VALUE if parameter.default is None else parameter.default
    if default == [] or (type(default) is int and parameter.kinds == {"ints"}):
        default = Required.VALUE
    return ApiParameter(name, parameter.kinds - {"none"}, default, parameter.words)


def _drafted(description: Description) -> DraftWithReference:
    call = description.reference.call
    assert call
    args = description.args
    # C++ wants a default for each argument after the first that has one.
    required = max((at for at, arg in enumerate(args) if arg.default is None), default=0)
    args = [replace(arg, default=None) if at < required else arg for at, arg in enumerate(args)]
    names = [arg.name for arg in args]
    output = description.output.replace("Tensor[](out)", "Tensor[](out){1}")
    draft = Draft(
        name=description.name,
        args=f"({join(args)})",
        output=output,
        dtypes=tuple(each for each in description.dtypes if each in ("float32", "float64"))
        or description.dtypes[:1],
        optional=description.optional,
        no_gradient=description.integer_outputs,
        cases={
            name: domain for name, domain in description.cases.items() if domain and name in names
        },
        aliases={name: (call.pairs[name],) for name in names if call.pairs[name] != name},
    )
    return DraftWithReference(draft, description.reference_text)
