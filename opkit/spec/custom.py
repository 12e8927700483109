"""Between the registrations of a custom op and the entries of op.yaml, in both directions.

A registration names tensors in its own way, and marks them with suffixes. These say the same:

    .Inputs({"X", paddle::Optional("Bias")})       args: (Tensor x, Tensor bias, float scale)
    .Outputs({"Out"})                              output: Tensor(out)
    .Attrs({"scale: float"})                       optional: bias

A gradient's registration picks from the names of the one before it, as a backward entry does.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from opkit.base.messages import Message, listed
from opkit.source.custom_ops import (
    ENTRY_SUFFIXES,
    GRAD,
    NEW,
    OPTIONAL,
    VECTOR,
    CustomSignature,
)
from opkit.spec.entry import Entry, Names
from opkit.spec.grammar import Alias, Arg, Output, join, parse_args
from opkit.spec.model import Model
from opkit.spec.problems import Invalid
from opkit.spec.rules import needs_choices

if TYPE_CHECKING:
    from opkit.spec.op_spec import OpSpec

_ATTRIBUTE_TYPES = {
    **{name: name for name in ("bool", "int", "int64_t", "float", "double")},
    "str": "std::string",
    **{f"{name}[]": f"std::vector<{name}>" for name in ("int", "int64_t", "float")},
    "str[]": "std::vector<std::string>",
}
"""By its name in op.yaml, each type that Paddle allows a custom op's attribute."""


@dataclass(frozen=True, kw_only=True)
class Setup(Model):
    """The key `setup`: what a custom op's own project knows, and its registration does not say."""

    gpu_only: bool = False
    """Whether a registration in a .cc file has no code for the CPU behind it."""
    on_host: Names = ()
    """The inputs that its callers pass in the host's memory, although it runs on a GPU."""
    defines: tuple[str, ...] = ()
    absent_headers: tuple[str, ...] = ()
    """Headers that are included and may not be at hand. The op must not use them."""


def check_custom(entry: Entry, *, is_forward: bool) -> None:
    """Check that an entry is one that PD_BUILD_OP can register. Raises `Invalid`."""
    for key in ("invoke", "view", "intermediate", "infer_meta", "no_need_buffer"):
        if getattr(entry, key):
            raise Invalid(key, message=Message("does not apply to a custom op. Remove it"))
    if entry.kernel is None or not entry.is_custom or entry.kernel.name != entry.name:
        message = Message("should be {{func: {name}, custom: true}}", name=entry.name)
        raise Invalid("kernel", message=message)
    for arg in entry.attributes:
        if arg.type_name not in _ATTRIBUTE_TYPES:
            message = Message(
                "a custom op takes no {type}. Use one of: {types}",
                type=arg.type_name,
                types=listed(_ATTRIBUTE_TYPES),
            )
            raise Invalid("args", message=message, about=arg.name)
    in_place = [alias.output for alias in entry.inplace]
    for output in entry.output:
        if is_forward and output.is_list and output.name not in in_place:
            message = Message("a custom op can give a list only in place of a list of its inputs")
            raise Invalid("output", message=message, about=output.name)


def signatures_of(spec: "OpSpec") -> list[CustomSignature]:
    """Return the registrations that op.yaml stands for, in its own names."""
    forward = spec.forward
    names = {a.name: _marked(a.name, a.type.is_list, forward) for a in forward.inputs}
    under = {alias.output: alias.input for alias in forward.inplace}
    for output in forward.output:
        # An output that is written over an input is a list, or optional, as that input is.
        written = under.get(output.name, "")
        names[output.name] = output.name + names.get(written, "").removeprefix(written)
    names |= {arg.name: arg.name for arg in forward.attributes}
    signatures = [_signature(forward, names)]
    for derivative in spec.derivatives:
        own = {}
        for name, source in derivative.declared_sources.items():
            own[name] = names.get(source.name, name)
            if source.role == "output_grad":
                own[name] += GRAD
        for name, of in derivative.gradient_of.items():
            is_taken = names[of] + GRAD in own.values()
            own[name] = names[of] + GRAD + (NEW if is_taken else "")
        signatures.append(_signature(derivative.entry, own))
        names = own
    return signatures


def in_names_of(spec: "OpSpec", signatures: Sequence[CustomSignature]) -> list[CustomSignature]:
    """Return registrations as op.yaml would spell them. Raises `ValueError` or `SpecError`."""
    forward = spec.forward
    args, outputs = [arg.name for arg in forward.args], [each.name for each in forward.output]
    if len(signatures[0].inputs) != len(forward.inputs):
        args = []
    entries = entries_of(spec.name, signatures, args, outputs)
    unguessable = filter(needs_choices, parse_args(entries["forward"]["args"]))
    cases = {arg.name: {"choices": [None]} for arg in unguessable}
    data = {"format": spec.format, "dtypes": spec.dtypes, "cases": cases, **entries}
    return signatures_of(spec.parse(data))


def _marked(name: str, is_list: bool, entry: Entry) -> str:
    return name + (VECTOR if is_list else "") + (OPTIONAL if name in entry.optional else "")


def _signature(entry: Entry, names: dict[str, str]) -> CustomSignature:
    return CustomSignature(
        tuple(names[arg.name] for arg in entry.inputs),
        tuple(names[output.name] for output in entry.output),
        tuple(f"{names[a.name]}: {_ATTRIBUTE_TYPES[a.type_name]}" for a in entry.attributes),
        frozenset((names[alias.input], names[alias.output]) for alias in entry.inplace),
    )


@dataclass(frozen=True)
class _Named:
    """One registration with the names that op.yaml gives its parts."""

    entry: str
    inputs: dict[str, Arg]
    attributes: dict[str, Arg]
    outputs: dict[str, Output]
    signature: CustomSignature

    def to_dict(self) -> dict[str, Any]:
        tensors: dict[str, Arg | Output] = {**self.inputs, **self.outputs}
        for name in sorted({each for pair in self.signature.in_place for each in pair}):
            if name not in tensors:
                raise ValueError(
                    Message("SetInplaceMap names {name}, which is no input or output", name=name)
                )
        written = dict(self.signature.in_place)
        aliases = [
            Alias(a.name, tensors[written[k]].name) for k, a in self.inputs.items() if k in written
        ]
        optional = {name for name in tensors if OPTIONAL in name}
        optional |= {written[name] for name in optional if name in written}
        data = {
            "args": f"({join([*self.inputs.values(), *self.attributes.values()])})",
            "output": join(self.outputs.values()),
            "kernel": {"func": self.entry, "custom": True},
            "optional": join(each.name for name, each in tensors.items() if name in optional),
            "inplace": join(aliases),
        }
        return {key: value for key, value in data.items() if value}


def entries_of(
    op: str,
    signatures: Sequence[CustomSignature],
    arg_names: Sequence[str] = (),
    output_names: Sequence[str] = (),
) -> dict[str, Any]:
    """Return the keys `forward` and `backward` of op.yaml. Raises `ValueError`.

    A name that is not given, or is "", is made from the registration's.
    """
    parent = _forward(op, signatures[0], arg_names, output_names)
    entries = [{"op": op} | parent.to_dict()]
    for order, signature in enumerate(signatures[1:], start=1):
        parent = _restated(parent) if order > 1 else parent
        own = _gradient(op + ENTRY_SUFFIXES[order], signature, parent)
        args = join([*parent.inputs.values(), *parent.attributes.values()])
        outputs = join(Output(each.is_list, each.name) for each in parent.outputs.values())
        entries[-1]["backward"] = own.entry
        head = {"backward_op": own.entry, "forward": f"{parent.entry} ({args}) -> {outputs}"}
        entries.append(head | own.to_dict())
        parent = own
    return {"forward": entries[0], "backward": entries[1:]}


def _forward(
    op: str, signature: CustomSignature, arg_names: Sequence[str], output_names: Sequence[str]
) -> _Named:
    taken: list[str] = []

    def name_for(registered: str, given: str) -> str:
        bare = registered.partition("@")[0]
        words = re.sub(r"(?<=[a-z\d])(?=[A-Z])|\W+", "_", bare, flags=re.ASCII).lower()
        name = given or (words if words[:1].isalpha() else f"arg_{words}")
        while name in taken:
            name += "_out"
        taken.append(name)
        return name

    for names in (signature.inputs, signature.outputs):
        for name in names:
            if names.count(name) > 1:
                raise ValueError(Message("{name} is listed twice", name=name))
    given_args, given_outputs = iter(arg_names), iter(output_names)
    inputs = {
        name: Arg("Tensor[]" if VECTOR in name else "Tensor", name_for(name, next(given_args, "")))
        for name in signature.inputs
    }
    attributes = {
        name: Arg(type_name, name_for(name, next(given_args, "")))
        for name, type_name in map(_attribute, signature.attributes)
    }
    under = {output: inputs[name] for name, output in signature.in_place if name in inputs}
    outputs = {}
    for name in signature.outputs:
        size = f"{under[name].name}.size()" if VECTOR in name and name in under else None
        outputs[name] = Output(VECTOR in name, name_for(name, next(given_outputs, "")), size)
    return _Named(op, inputs, attributes, outputs, signature)


def _attribute(text: str) -> tuple[str, str]:
    """Return the name of an attribute, and its type as op.yaml spells it."""
    name, _, cpp = (part.strip() for part in text.partition(":"))
    for type_name, spelling in _ATTRIBUTE_TYPES.items():
        if cpp == spelling:
            return name, type_name
    raise ValueError(
        Message(
            "the attribute {text!r} should be `name: type`, with one of: {types}",
            text=text,
            types=listed(_ATTRIBUTE_TYPES.values()),
        )
    )


def _restated(first: _Named) -> _Named:
    """Return a gradient as its own gradient restates it, with grad_out for out_grad."""

    def renamed(name: str) -> str:
        return f"grad_{name.removesuffix('_grad')}" if name.endswith("_grad") else name

    return replace(
        first,
        inputs={key: replace(arg, name=renamed(arg.name)) for key, arg in first.inputs.items()},
        outputs={k: Output(out.is_list, renamed(out.name)) for k, out in first.outputs.items()},
    )


def _gradient(entry: str, signature: CustomSignature, parent: _Named) -> _Named:
    offered = dict(parent.inputs)
    for name, output in parent.outputs.items():
        type_name = "Tensor[]" if output.is_list else "Tensor"
        offered[name] = Arg(type_name, output.name)
        offered[name + GRAD] = Arg(type_name, f"{output.name}_grad")
    possible: dict[str, Output] = {}
    for name, arg in parent.inputs.items():
        size = f"{arg.name}.size()" if arg.type.is_list else None
        gradient = Output(arg.type.is_list, f"{arg.name}_grad", size)
        possible |= {name + GRAD: gradient, name + GRAD + NEW: gradient}
    attributes = dict(map(_attribute, signature.attributes))
    same = [
        name for name, arg in parent.attributes.items() if attributes.get(name) == arg.type_name
    ]
    for names, known in (
        (signature.inputs, offered),
        (signature.outputs, possible),
        (attributes, same),
    ):
        if name := next((each for each in names if each not in known), ""):
            raise ValueError(
                Message(
                    "{entry} lists {name}, which does not follow from the registration of {parent}",
                    entry=entry,
                    name=name,
                    parent=parent.entry,
                )
            )
    return _Named(
        entry,
        {name: offered[name] for name in signature.inputs},
        {name: parent.attributes[name] for name in attributes},
        {name: possible[name] for name in signature.outputs},
        signature,
    )
