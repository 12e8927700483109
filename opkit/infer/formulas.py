"""The call of torch that stands for an API, and the reference.py around it."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from opkit.infer.adapters import Adapter
from opkit.infer.signatures import Signature
from opkit.infer.torch_names import pair_parameters
from opkit.spec.folder import NUMPY, PREPARE, TORCH

_HOMES = ("torch", "torch.linalg", "torch.special", "torch.nn.functional", "torch.Tensor")
_NEVER_GUESSED = ("inplace", "size_average", "reduce", "return_indices", "_random_samples", "dtype")
"""These of torch's take nearly any value and do nothing with it, or mean nothing of Paddle's."""
_MORE_SYNONYMS = {
    "y": ("other",),
    "x": ("X",),
    "axis1": ("dim1",),
    "axis2": ("dim2",),
    "start_axis": ("start_dim",),
    "stop_axis": ("end_dim",),
    "eps": ("epsilon",),
    "indices": ("index",),
    "offset": ("diagonal",),
    "stop": ("end",),
    "num": ("steps",),
    "num_rows": ("n",),
    "num_columns": ("m",),
}


def namesakes(api: str) -> list[str]:
    """Return the names under which torch may have an API, the likeliest first."""
    module, _, name = api.replace(".compat.", ".").rpartition(".")
    spellings = dict.fromkeys([name, name.replace("axis", "dim"), name.replace("_", "")])
    homes = dict.fromkeys([".".join(["torch", *module.split(".")[1:]]), *_HOMES])
    return [f"{home}.{spelling}" for spelling in spellings for home in homes]


@dataclass(frozen=True)
class TorchCall:
    function: str
    theirs: Signature
    pairs: Mapping[str, str]
    """torch's name for each of our parameters that it has."""
    guessed: frozenset[str] = frozenset()
    """Those of our attributes that are paired only by their position."""

    @classmethod
    def pairing(cls, ours: Signature, function: str, theirs: Signature) -> "TorchCall":
        names, others = [each.name for each in ours], [each.name for each in theirs]
        pairs = pair_parameters(names, others, by_position=False)
        for name in names:
            for other in (*_MORE_SYNONYMS.get(name, ()), name.removesuffix("s")):
                if other in others and other not in pairs.values():
                    pairs.setdefault(name, other)
        guessed = set()
        for wants_tensor in (True, False):
            left = [
                each.name
                for each in ours
                if each.name not in pairs
                and (each.takes_tensor if wants_tensor else not each.is_tensor)
            ]
            free = [
                each.name
                for each in theirs
                if each.name not in (*pairs.values(), *_NEVER_GUESSED)
                and (each.takes_tensor or not each.kinds if wants_tensor else True)
                and (not each.is_keyword_only or each.takes_tensor)
            ]
            pairs |= zip(left, free, strict=False)
            if not wants_tensor:
                guessed = set(left) & pairs.keys()
        return cls(function, theirs, pairs, frozenset(guessed))

    def text(self, passed: frozenset[str]) -> str:
        """Return the call with these of our parameters, by position as long as none is missing."""
        ours = {other: name for name, other in self.pairs.items() if name in passed}
        arguments, is_positional = [], True
        for each in self.theirs:
            if each.name not in ours:
                is_positional = False
                continue
            value = ours[each.name]
            if each.name == "dtype":
                value = f"getattr(torch, {value})"
            is_positional = is_positional and not each.is_keyword_only
            is_positional = is_positional and (each.is_required or each.takes_tensor)
            arguments.append(value if is_positional else f"{each.name}={value}")
        if self.function.startswith("torch.Tensor.") and arguments and "=" not in arguments[0]:
            return f"{arguments[0]}.{self.function.rpartition('.')[2]}({', '.join(arguments[1:])})"
        return f"{self.function.replace('torch.nn.functional', 'F')}({', '.join(arguments)})"


@dataclass(frozen=True)
class Reference:
    """All that reference.py says."""

    adapter: Adapter
    call: TorchCall | None = None
    """Without one, the adapter has the formula."""
    passed: frozenset[str] = frozenset()
    """The parameters that the formula uses."""
    selection: str = ""
    """A subscript for those of torch's outputs that the API has."""
    in_place_of_none: Mapping[str, str] = field(default_factory=dict)
    """For a parameter, the statement that is run if it is None."""
    abstains_if: tuple[str, ...] = ()

    @classmethod
    def candidates(
        cls, ours: Signature, adapter: Adapter, overloads: Mapping[str, list[Signature]]
    ) -> Iterator["Reference"]:
        """Yield a reference for each function, with the overload that fits best first."""
        if adapter.has_formula:
            used = set(re.findall(r"(?<![.\w])[A-Za-z_]\w*\b(?!=[^=])", adapter.torch))
            yield cls(adapter, passed=frozenset(each.name for each in ours if each.name in used))
        for function, signatures in overloads.items():
            calls = [TorchCall.pairing(ours, function, theirs) for theirs in signatures]
            for call in sorted(calls, key=lambda call: len(call.guessed) - len(call.pairs)):
                yield cls(adapter, call, frozenset(call.pairs))

    @property
    def formula(self) -> str:
        return (self.call.text(self.passed) if self.call else self.adapter.torch) + self.selection

    def can_pass(self, name: str) -> bool:
        return name in (self.call.pairs if self.call else self.passed)

    def passing(self, name: str) -> "Reference":
        return replace(self, passed=self.passed | {name})

    def leaving_out(self, *names: str) -> "Reference":
        return replace(self, passed=self.passed.difference(names)) if self.call else self

    def abstaining(self, condition: str) -> "Reference":
        return replace(self, abstains_if=(*self.abstains_if, condition))

    def without_conditions_on(self, name: str) -> "Reference":
        kept = [each for each in self.abstains_if if name not in re.findall(r"\w+", each)]
        return replace(self, abstains_if=tuple(kept))

    def text(self, parameters: list[str]) -> str:
        adapter, listed = self.adapter, ", ".join(parameters)
        body = [f"# {adapter.convention}"] if adapter.convention else []
        abstaining = ["    raise NotImplementedError"]
        if self.abstains_if:
            body += [f"if {' or '.join(self.abstains_if)}:", *abstaining]
        if adapter.unjudged:
            body += [f"if {adapter.unjudged}:", *abstaining]
        for name, statement in self.in_place_of_none.items():
            body += [f"if {name} is None:", f"    {statement}"]
        functions = [(f"{TORCH}({listed})", [*body, f"return {self.formula}"])]
        if adapter.numpy:
            functions.append((f"{NUMPY}({listed})", [f"return {adapter.numpy}"]))
        if adapter.prepare:
            functions.append((f"{PREPARE}(rng, {listed})", [f"return {adapter.prepare}"]))
        code = "".join(
            f"\n\ndef {head}:\n" + "".join(f"    {line}\n" for line in lines)
            for head, lines in functions
        )
        imports = {"np": "numpy as np", "torch": "torch", "F": "torch.nn.functional as F"}
        used = [module for name, module in imports.items() if re.search(rf"\b{name}[.,]", code)]
        return "".join(f"import {module}\n" for module in used or ["torch"]) + code
