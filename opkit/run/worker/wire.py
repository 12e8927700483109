"""The messages that tell native/invoke.cc how to call one entry.

Tensors travel beside a message, in numbered slots. The message holds the attributes, and says
which slots make up each tensor argument.
"""

import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from opkit.emit.signatures import resolve_params
from opkit.spec.dtypes import DTYPES, dtype_name
from opkit.spec.entry import Entry, InferMeta, Kernel

Slots = Mapping[str, Sequence[int]]
"""By argument name. An absent input has no slots."""


@dataclass(frozen=True)
class Messages:
    infer_meta: str
    kernel: str


def counted(items: Iterable[object]) -> str:
    words = [str(item) for item in items]
    return " ".join([str(len(words)), *words])


def lay_out(counts: Mapping[str, int]) -> dict[str, range]:
    """Consecutive slots for so many tensors of each name."""
    ends = itertools.accumulate(counts.values())
    return {name: range(end - n, end) for (name, n), end in zip(counts.items(), ends, strict=True)}


def aliased_slots(entry: Entry, inputs: Slots, outputs: Slots, in_place: bool) -> dict[int, int]:
    """For each output that starts out with an input's memory, the slot of that input."""
    aliases = entry.inplace if in_place or entry.works_only_in_place else entry.view
    return {
        output: each
        for alias in aliases
        for output, each in zip(outputs[alias.output], inputs[alias.input], strict=False)
    }


def describe_call(
    library: int, entry: Entry, attributes: Mapping[str, Any], inputs: Slots, outputs: Slots
) -> Messages:
    def arguments(part: InferMeta | Kernel) -> str:
        words = []
        for arg in resolve_params(entry, entry.params_of(part)):
            if arg.is_tensor and entry.is_custom:
                words.append(f"Tensor[] {counted(inputs[arg.name])}")
            elif arg.is_tensor:
                mark = "?" if arg.name in entry.optional else ""
                words.append(f"{arg.type_name}{mark} {counted(inputs[arg.name])}")
            elif arg.type.kind == "place":
                words.append(arg.type.encode(None))
            else:
                value = attributes.get(arg.name)
                # `null` among an attribute's choices stands for its default, or for no items.
                if value is None and arg.type.kind != "dtype":
                    value = arg.default_value if arg.default is not None else []
                words.append(arg.type.encode(arg.type.coerce(value)))
        for output in entry.output:
            kind = "out[]" if output.is_list or entry.is_custom else "out"
            words.append(f"{kind} {counted(outputs[output.name])}")
        return counted(words)

    assert entry.kernel
    dtype = _kernel_dtype(entry, attributes, inputs)
    return Messages(
        f"{library} {entry.name} {arguments(entry.infer_meta or entry.kernel)}",
        f"{library} {entry.kernel.name} {dtype} {arguments(entry.kernel)}",
    )


def _kernel_dtype(entry: Entry, attributes: Mapping[str, Any], inputs: Slots) -> str:
    """As upstream: the first of `data_type` that is set, and without that key the last input."""
    assert entry.kernel
    selector = entry.kernel.data_type or ""
    if selector.startswith("DataType::"):
        return f"dtype {DTYPES[dtype_name(selector)].code}"
    how = "complex" if selector.startswith("complex(") else "input"
    named = re.findall(r"\w+\b(?!\()", selector)
    for name in named + [arg.name for arg in reversed(entry.inputs)]:
        if inputs.get(name):
            return f"{how} {inputs[name][0]}"
        if attributes.get(name):
            return f"dtype {DTYPES[attributes[name]].code}"
    return f"dtype {DTYPES['float32'].code}"
