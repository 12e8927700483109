"""Whole files made from a spec: those generated for each build, and skeletons for the user."""

from collections.abc import Sequence
from typing import get_args

from opkit.emit import custom
from opkit.emit.signatures import infer_meta_signature, kernel_signature, parameter_list
from opkit.emit.templating import render
from opkit.spec import folder
from opkit.spec.dtypes import DTYPES
from opkit.spec.entry import Entry
from opkit.spec.grammar import camel_case
from opkit.spec.op_spec import OpSpec
from opkit.spec.sources import Backend


def kernel_header(entry: Entry) -> str:
    signature = kernel_signature(entry)
    types = " ".join(parameter.type for parameter in signature.parameters)
    return render("kernel.h", signature=signature, types=types)


def signatures_preview(spec: OpSpec) -> str:
    """Return the declarations of the functions that the folder is to define."""
    if spec.is_custom:
        orders = {order: custom.functions_of(spec, order) for order in range(len(spec.entries))}
        parts = [f"{each};" for functions in orders.values() for each in functions.values()]
        parts += [custom.registration_text(spec, *each) for each in orders.items()]
        return "\n\n".join(parts)
    parts = [f"{infer_meta_signature(entry)};" for entry in own_infer_meta_entries(spec)]
    parts += [
        f"template <typename T, typename Context>\n{kernel_signature(entry)};"
        for entry in spec.kernel_entries.values()
    ]
    return "\n\n".join(parts) or "// This op has no kernels of its own."


def infer_meta_bindings(includes: Sequence[str], entries: Sequence[Entry]) -> str:
    """Return a source file that lets the runtime call each entry's InferMeta function."""
    bindings = [(entry.name, infer_meta_signature(entry)) for entry in entries]
    return render("bindings.cc", includes=includes, bindings=bindings)


def registration(kernel: str, function: str, cpp_types: Sequence[str], backend: str = "CPU") -> str:
    macro = "PD_REGISTER_KERNEL"
    arguments = [kernel, backend, "ALL_LAYOUT", function, *cpp_types]
    return macro + parameter_list(arguments, column=len(macro), tail=" {}")


def own_infer_meta_entries(spec: OpSpec) -> list[Entry]:
    """Return the entries whose InferMeta function is named after them, and so is the op's own."""
    return [
        entry
        for entry in spec.compiled_entries
        if entry.infer_meta and entry.infer_meta.func == f"{camel_case(entry.name)}InferMeta"
    ]


def infer_meta_skeleton(entry: Entry) -> str:
    """Return a function that gives each output the shape and dtype of an input."""
    signature = infer_meta_signature(entry)
    given = {parameter.name for parameter in signature.parameters}
    inputs = [arg for arg in entry.inputs if arg.name in given]
    required = [arg for arg in inputs if arg.name not in entry.optional]
    # An output is like the input that it aliases or is the gradient of, or else like the first.
    likes = []
    for output in entry.output:
        paired = [
            alias.input for alias in entry.inplace + entry.view if alias.output == output.name
        ]
        own_input = [a for a in inputs if f"{a.name}_grad" == output.name or a.name in paired]
        likes.append((output, next(iter(own_input + required), None)))
    dtype = next((arg.name for arg in entry.args if arg.type.kind == "dtype"), "DataType::FLOAT32")
    return render(
        "infer_meta_function.cc",
        signature=signature,
        likes=likes,
        dtype=dtype,
        optional=entry.optional,
    )


def skeletons(spec: OpSpec) -> dict[str, str]:
    """Return the files that a new op starts from, by path in the folder.

    They compile, and fail the check until they are filled in. Those for the GPU are among them,
    whether or not the folder wants them.
    """
    files = {
        folder.REFERENCE: render(
            "reference.py", parameters=", ".join(arg.python_name for arg in spec.call_args)
        )
    }
    if spec.is_custom:
        for backend in get_args(Backend):
            files[folder.custom_file(spec.name, backend)] = custom.custom_skeleton(spec, backend)
        return files
    if functions := [infer_meta_skeleton(entry) for entry in own_infer_meta_entries(spec)]:
        files[folder.INFER_META] = render("infermeta.cc", functions=functions)
    for kernel, entry in spec.kernel_entries.items():
        for backend in get_args(Backend):
            files[folder.kernel_file(kernel, backend)] = _kernel_skeleton(spec, entry, backend)
    return files


def _kernel_skeleton(spec: OpSpec, entry: Entry, backend: Backend) -> str:
    assert entry.kernel
    kernel, signature = entry.kernel.name, kernel_signature(entry)
    cpp_types = [DTYPES[name].cpp for name in registered_dtypes(spec, entry)]
    # The gradient of an input with stop_gradient is a null pointer, if another one is wanted.
    frozen = entry is not spec.forward and len(entry.output) > 1
    return render(
        "kernel.cu" if backend == "GPU" else "kernel.cc",
        kernel=kernel,
        signature=signature,
        outputs=entry.output,
        may_be_frozen=frozen,
        may_be_null=[out.name for out in entry.output if frozen or out.name in entry.optional],
        registration=registration(kernel, f"phi::{signature.function}", cpp_types, backend),
    )


def registered_dtypes(spec: OpSpec, entry: Entry) -> list[str]:
    """Return the dtypes of an entry's kernel. That of a gradient need not take integers."""
    floating = [name for name in spec.dtypes if DTYPES[name].is_floating]
    return list(spec.dtypes) if entry is spec.forward or not floating else floating
