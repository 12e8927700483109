"""Valid inputs and a reference for an op of ops.yaml, in the op's own arguments.

An op seldom takes what its Python API takes: `paddle.argmax(x, axis=None)` calls the op with
`flatten=True`. So the API's examples are run to see which calls of the op they make, and those are
tried on the installed Paddle's op. If that one has other arguments, or there is none, torch alone
says what is valid.
"""

from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Any

from opkit.base.messages import Message
from opkit.build.paddle_install import PaddleInstall
from opkit.infer import in_paddle
from opkit.infer.adapters import Adapter, adapter_for
from opkit.infer.apis import example_calls, paddle_worker, references_for
from opkit.infer.describing import assumptions_of, describe
from opkit.infer.description import Cases, Description, UndescribedError
from opkit.infer.in_paddle import CORE_OPS, InstalledApi
from opkit.infer.probing import Prober
from opkit.infer.signatures import ApiParameter, Kind, Required, Signature, bind
from opkit.run.tensors import Args
from opkit.spec.grammar import Arg
from opkit.spec.op_spec import OpSpec

_KINDS: dict[str, Kind] = {"scalar": "float", "layout": "str"}
"""The kinds of op.yaml that `ApiParameter` knows by another name."""


@dataclass(frozen=True)
class DescribedOp:
    cases: Cases
    reference: str
    assumptions: tuple[str, ...]


def describe_op(paddle: PaddleInstall, spec: OpSpec) -> DescribedOp:
    """Raises `UndescribedError`."""
    with closing(paddle_worker(paddle)) as worker:
        api = worker.call(in_paddle.namesake_of, spec.name)
    signature = tuple(_parameter_of(arg, spec, api) for arg in spec.call_args)
    names = api.aliases if api else [f"paddle.{spec.name}"]
    adapter = adapter_for(names)
    if api and not adapter.fits(api.signature, signature):
        adapter = Adapter()
    references = references_for(signature, names, adapter)
    examples = _examples(paddle, spec, signature, api) if api else []

    def described(function: str | None) -> Description:
        with closing(Prober(paddle, function)) as prober:
            return describe(prober, spec.name, signature, examples, references)

    try:
        description = described(f"{CORE_OPS}.{spec.name}")
    except UndescribedError as error:
        if error.has_compared:
            raise
        description = described(None).assuming(
            Message("The installed Paddle has no op with these arguments, so only torch was tried.")
        )
    if description.output.count("Tensor(") not in (0, len(spec.forward.visible_outputs)):
        raise UndescribedError(Message("torch's function has other outputs"))
    cases = {arg.name: _domain_for(arg, description) for arg in spec.call_args}
    cases = {name: domain for name, domain in cases.items() if domain}
    return DescribedOp(cases, description.reference_text, assumptions_of(description))


def _parameter_of(arg: Arg, spec: OpSpec, api: InstalledApi | None) -> ApiParameter:
    kind: Any = _KINDS.get(arg.type.kind, arg.type.kind)
    if arg.type.is_list:
        kind = "tensors" if arg.is_tensor else "ints"
    theirs = next((each for each in api.signature if each.name == arg.name), None) if api else None
    if arg.name in spec.forward.optional:
        return ApiParameter(arg.name, frozenset({kind, "none"}), None)
    default = Required.VALUE
    if arg.default is not None:
        with suppress(ValueError):
            default = arg.default_value
    parameter = ApiParameter(arg.name, frozenset({kind}), default, theirs.words if theirs else ())
    if arg.type.kind == "scalar" and (
        parameter.is_axis or (theirs and "float" not in theirs.kinds)
    ):
        return ApiParameter(arg.name, frozenset({"int"}), default)
    return parameter


def _examples(
    paddle: PaddleInstall, spec: OpSpec, signature: Signature, api: InstalledApi
) -> list[Args]:
    """Return the calls of the op that the API's examples make, or else the API's own by name."""
    of_api, of_op = example_calls(paddle, api.name, spec.name)
    found = [bind(signature, positional[: len(signature)], {}) for positional, _ in of_op]
    for args in filter(None, (bind(api.signature, *call) for call in of_api)):
        own = {each.name: args[each.name] for each in signature if args.get(each.name) is not None}
        found.append(bind(signature, [], own))
    return [_as_declared(args, signature) for args in found if args]


def _as_declared(args: Args, signature: Signature) -> Args:
    """Paddle's bindings take one number for a list, and a whole number for a float."""
    converted = dict(args)
    for each in signature:
        if type(args[each.name]) is int and "ints" in each.kinds:
            converted[each.name] = [args[each.name]]
        elif type(args[each.name]) is int and "float" in each.kinds:
            converted[each.name] = float(args[each.name])
        elif "dtype" in each.kinds and isinstance(args[each.name], str):
            converted[each.name] = args[each.name].lower()
    return converted


def _domain_for(arg: Arg, description: Description) -> dict[str, Any]:
    # Which inputs have a gradient is for the backward entry to say.
    domain = {k: v for k, v in description.cases.get(arg.name, {}).items() if k != "grad"}
    if None in domain.get("choices", ()):
        domain["choices"] = [each for each in domain["choices"] if each is not None] or None
    if domain.get("choices") == ["undefined"]:
        return {}
    return {key: value for key, value in domain.items() if value is not None}
