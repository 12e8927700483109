"""The C++ of a custom op that follows from op.yaml: signatures, registrations and skeletons."""

from dataclasses import dataclass

from opkit.emit.signatures import Signature
from opkit.emit.templating import render
from opkit.source.cpp import CppParameter
from opkit.source.custom_ops import MACROS, WRAPPERS, CustomSignature
from opkit.spec.custom import signatures_of
from opkit.spec.dtypes import DTYPES
from opkit.spec.entry import Entry
from opkit.spec.grammar import Arg, Output, camel_case
from opkit.spec.op_spec import OpSpec
from opkit.spec.sources import Backend

_ROLES = ("Forward", "Backward", "DoubleBackward")
_COLUMNS = 80
KERNEL, INFER_SHAPE, INFER_DTYPE = "SetKernelFn", "SetInferShapeFn", "SetInferDtypeFn"
_ADAPTERS = {KERNEL: "PD_KERNEL", INFER_SHAPE: "PD_INFER_SHAPE", INFER_DTYPE: "PD_INFER_DTYPE"}


def returned_outputs(entry: Entry) -> list[Output]:
    """Return the outputs that the entry's function returns. It writes the rest over its inputs."""
    in_place = [alias.output for alias in entry.inplace]
    return [output for output in entry.output if output.name not in in_place]


def _wrapped(item: str, arg: Arg, entry: Entry) -> str:
    cpp = f"std::vector<{item}>" if arg.type.is_list else item
    return f"paddle::optional<{cpp}>" if arg.name in entry.optional else cpp


def kernel_signature_of(entry: Entry, function: str) -> Signature:
    written = [alias.input for alias in entry.inplace]
    parameters = []
    for arg in entry.inputs:
        cpp = f"{_wrapped('paddle::Tensor', arg, entry)}&"
        parameters.append(CppParameter(cpp if arg.name in written else f"const {cpp}", arg.name))
    parameters += [CppParameter(arg.type.cpp, arg.name) for arg in entry.attributes]
    result = "std::vector<paddle::Tensor>" if returned_outputs(entry) else "void"
    return Signature(function, tuple(parameters), result)


def _shape_signature(entry: Entry, function: str) -> Signature:
    parameters = [
        CppParameter(f"const {_wrapped('std::vector<int64_t>', arg, entry)}&", f"{arg.name}_shape")
        for arg in entry.inputs
    ]
    for arg in entry.attributes:
        if arg.type_name == "int64_t[]":
            break  # Paddle would take it for a shape.
        parameters.append(CppParameter(arg.type.cpp, arg.name))
    return Signature(function, tuple(parameters), "std::vector<std::vector<int64_t>>")


def _dtype_signature(entry: Entry, function: str) -> Signature:
    parameters = [
        CppParameter(f"const {_wrapped('paddle::DataType', arg, entry)}&", f"{arg.name}_dtype")
        for arg in entry.inputs
    ]
    return Signature(function, tuple(parameters), "std::vector<paddle::DataType>")


SIGNATURES = {
    KERNEL: kernel_signature_of,
    INFER_SHAPE: _shape_signature,
    INFER_DTYPE: _dtype_signature,
}
"""By the builder's method, what makes the signature of the function that it is given."""


def functions_of(spec: OpSpec, order: int) -> dict[str, Signature]:
    """Return the functions that a skeleton has for one order, by the builder's method."""
    entry, stem = spec.entries[order], camel_case(spec.name)
    names = {KERNEL: stem + _ROLES[order]}
    # A gradient is like its input, and so is an output that is written over one.
    if order == 0 and returned_outputs(entry):
        names |= {INFER_SHAPE: f"{stem}InferShape", INFER_DTYPE: f"{stem}InferDtype"}
    return {method: SIGNATURES[method](entry, name) for method, name in names.items()}


def builder_calls(signature: CustomSignature) -> dict[str, str]:
    """Return the lines that list a registration's names, by the builder's method."""
    pairs = sorted(signature.in_place, key=lambda pair: signature.inputs.index(pair[0]))
    lists = {
        "Inputs": [*map(_spelled, signature.inputs)],
        "Outputs": [*map(_spelled, signature.outputs)],
        "Attrs": [f'"{each}"' for each in signature.attributes],
        "SetInplaceMap": [f"{{{_spelled(name)}, {_spelled(output)}}}" for name, output in pairs],
    }
    calls = {}
    for method, items in lists.items():
        head = f"    .{method}({{"
        fits = len(head + ", ".join(items) + "})") <= _COLUMNS
        separator = ", " if fits else ",\n" + " " * len(head)
        if items or method == "Inputs":
            calls[method] = head + separator.join(items) + "})"
    return calls


def _spelled(name: str) -> str:
    """Return a name such as x@GRAD as C++ spells it."""
    bare, *suffixes = name.split("@")
    functions = {suffix: function for function, suffix in WRAPPERS.items()}
    cpp = f'"{bare}"'
    for suffix in suffixes:
        cpp = f"paddle::{functions[f'@{suffix}']}({cpp})"
    return cpp


def function_call(method: str, function: str) -> str:
    return f"    .{method}({_ADAPTERS[method]}({function}))"


def registration_text(spec: OpSpec, order: int, functions: dict[str, Signature]) -> str:
    calls = [*builder_calls(signatures_of(spec)[order]).values()]
    calls += [function_call(method, each.function) for method, each in functions.items()]
    return "\n".join([f"{MACROS[order]}({spec.name})", *calls]) + ";"


@dataclass(frozen=True)
class _Made:
    """An output that a skeleton makes, and the input that it starts out like."""

    output: Output
    like: Arg | None


def function_skeleton(spec: OpSpec, order: int, method: str, backend: Backend) -> str:
    entry = spec.entries[order]
    required = [arg for arg in entry.inputs if arg.name not in entry.optional]
    first = next(iter(required), None)
    made = [
        _Made(output, entry.arg(output.name.removesuffix("_grad")) or first)
        for output in returned_outputs(entry)
    ]
    has_half = any(DTYPES[name].is_half for name in spec.dtypes)
    has_whole = not all(DTYPES[name].is_floating for name in spec.dtypes)
    types = (
        "FLOATING_AND_HALF" if has_half else "FLOATING_AND_INTEGRAL" if has_whole else "FLOATING"
    )
    return render(
        "custom_function.cc",
        method=method,
        signature=functions_of(spec, order)[method],
        entry=entry,
        made=made,
        first=first,
        dispatch=f"PD_DISPATCH_{types}_TYPES",
        is_on_gpu=backend == "GPU",
    )


def custom_skeleton(spec: OpSpec, backend: Backend) -> str:
    """Return the one file that a new custom op starts from. It compiles, and fails the check."""
    orders = {order: functions_of(spec, order) for order in range(len(spec.entries))}
    parts = ['#include <vector>\n\n#include "paddle/extension.h"']
    parts += [
        function_skeleton(spec, order, method, backend).strip()
        for order, functions in orders.items()
        for method in functions
    ]
    parts += [registration_text(spec, order, functions) for order, functions in orders.items()]
    return "\n\n".join(parts) + "\n"
