"""Saying in plain words where the C++ and op.yaml disagree.

The compiler and the loaded library decide whether they do, for they see through aliases. The
source is read only to name the parameter and the line.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from opkit.build.diagnostics import compiler_lines, parse_errors
from opkit.build.places import locate
from opkit.build.platform import Platform
from opkit.build.staging import Sources
from opkit.build.wheel import infer_meta_headers
from opkit.emit.cpp_source import Function, find_functions, same_type
from opkit.emit.signatures import Parameter, Signature, infer_meta_signature, kernel_signature
from opkit.emit.sources import kernel_entries, registered_dtypes, registration
from opkit.spec.dtypes import DTYPES
from opkit.spec.entry import Entry
from opkit.spec.folder import INFER_META, KERNELS, Backend, kernel_file


@dataclass(frozen=True)
class RegisteredKernel:
    """What a loaded library says of one of its kernels."""

    name: str
    backend: str
    dtype: str | None
    """`None` for a kernel that takes every dtype."""
    parameter_types: tuple[str, ...]


def explain_compile_failure(found: Sources, platform: Platform, output: str) -> list[str]:
    """The disagreements that can be the cause of what the compiler printed."""
    # For an argument of the wrong type, g++ names the function only in a note.
    notes = [line for line in compiler_lines(output) if "initializing argument" in line]
    errors = "\n".join([*(e.message for e in parse_errors(output) if not e.is_authored), *notes])
    messages, wheel, backend = [], platform.toolchain.wheel, platform.backend
    for entry in kernel_entries(found.folder.spec).values():
        kernel, infer_meta = kernel_signature(entry), infer_meta_signature(entry)
        # A definition unlike the generated declaration overloads it, which registration trips on.
        if "'Erase" in errors or "overloaded function" in errors or kernel.function in errors:
            messages += _differences(found, _kernel_functions(found, entry, backend), kernel)
        if infer_meta.function not in errors:
            continue
        if own := _definitions(found, infer_meta.function, backend):
            messages += _differences(found, own, infer_meta)
        elif header := infer_meta_headers(wheel).get(infer_meta.function):
            declared = find_functions((wheel.include / header).read_text("utf-8", "replace"))
            takes = next(f.parameters for f in declared if f.name == infer_meta.function)
            messages.append(
                f"op.yaml calls Paddle's {infer_meta.function}, which takes "
                f"({_listed(takes)}), with ({_listed(infer_meta.parameters)}). "
                f"Name the right arguments in `infer_meta.param` of {entry.name}, "
                f"or define the function in {INFER_META}."
            )
    return messages


def check_registered(
    found: Sources, kernels: Sequence[RegisteredKernel], backend: Backend
) -> list[str]:
    """What is wrong with the kernels that a library registered. Only right ones are called."""
    spec = found.folder.spec
    messages = []
    for name, entry in kernel_entries(spec).items():
        expected = kernel_signature(entry)
        needed = registered_dtypes(spec, entry)
        own = [kernel for kernel in kernels if (kernel.name, kernel.backend) == (name, backend)]
        if not own and backend == "GPU" and entry is not spec.forward:
            continue  # Paddle then runs it on the CPU. The checks that need it are skipped.
        if not own:
            others = sorted({f"{kernel.name} on {kernel.backend}" for kernel in kernels})
            cpp_types = [DTYPES[d].cpp for d in needed]
            macro = registration(name, f"phi::{expected.function}", cpp_types, backend)
            messages.append(
                f"op.yaml names the kernel {name}, but no file registers it for {backend} "
                f"(registered: {', '.join(others) or 'nothing'}). "
                f"End {kernel_file(name, backend)} with:\n{macro} {{}}"
            )
            continue
        expected_types = tuple(parameter.type for parameter in expected.parameters)
        for wrong in {kernel.parameter_types for kernel in own} - {expected_types}:
            messages += _differences(found, _kernel_functions(found, entry, backend), expected) or [
                f"The kernel registered as {name} takes ({', '.join(wrong)}). {_wanted(expected)}"
            ]
        have = {kernel.dtype for kernel in own} | gpu_only_dtypes(found, kernels, backend)
        # Where an argument of fixed dtype chooses the kernel, `dtypes` says nothing about it.
        missing = [d for d in needed if d not in have and None not in have]
        if missing and _follows_dtype_under_check(found, entry):
            messages.append(
                f"{_registration_place(found, name, backend)}: op.yaml lists "
                f"{', '.join(missing)} in `dtypes`, "
                f"but the kernel {name} is not registered for that. Add "
                f"{', '.join(DTYPES[d].cpp for d in missing)} to PD_REGISTER_KERNEL, "
                "or take it out of `dtypes`."
            )
    return messages


def gpu_only_dtypes(
    found: Sources, kernels: Sequence[RegisteredKernel], backend: Backend
) -> set[str]:
    """The half types that a CPU library leaves to the GPU kernels, as most of Paddle's ops do."""
    kernel = found.folder.spec.forward.kernel
    if backend == "GPU" or kernel is None:
        return set()
    have = {each.dtype for each in kernels if each.name == kernel.name}
    return {
        name
        for name in found.folder.spec.dtypes
        if DTYPES[name].is_half and not have & {name, None}
        for _, registered in found.registrations("GPU")
        if any(same_type(cpp, DTYPES[name].cpp) for cpp in registered.cpp_types)
    }


def misordered_parameters(found: Sources, backend: Backend) -> list[str]:
    """Kernels that have op.yaml's parameter names in another order, which compiles."""
    messages = []
    for entry in kernel_entries(found.folder.spec).values():
        expected = kernel_signature(entry)
        wanted = [parameter.name for parameter in expected.parameters[1:]]
        for file, function in _kernel_functions(found, entry, backend):
            names = [parameter.name for parameter in function.parameters[1:]]
            if names != wanted and sorted(names) == sorted(wanted):
                messages.append(
                    f"{_place(found, file, function.line)}: {function.name} names its parameters "
                    f"in another order than op.yaml, and they are passed by position. "
                    f"{_wanted(expected)}"
                )
    return messages


def _follows_dtype_under_check(found: Sources, entry: Entry) -> bool:
    spec = found.folder.spec
    selector = (entry.kernel and entry.kernel.data_type) or ""
    if "(" in selector or "::" in selector:
        return False
    domain = spec.domain(selector.partition(">")[0].strip())
    is_gradient_of_other_dtype = entry is not spec.forward and spec.forward.arg(selector) is None
    return not (domain.dtype or domain.choices) and not (
        is_gradient_of_other_dtype and any(DTYPES[name].is_complex for name in spec.dtypes)
    )


def _definitions(found: Sources, name: str, backend: Backend) -> list[tuple[str, Function]]:
    def is_for_other(file: str) -> bool:
        return file.endswith(".cu") if backend == "CPU" else file.startswith(f"{KERNELS}/cpu/")

    return [
        (file, function)
        for file, text in found.texts.items()
        if name in text and not is_for_other(file)
        for function in find_functions(text)
        if function.name == name
    ]


def _kernel_functions(found: Sources, entry: Entry, backend: Backend) -> list[tuple[str, Function]]:
    assert entry.kernel
    names = {
        registered.function.rpartition("::")[2]
        for _, registered in found.registrations(backend)
        if registered.kernel == entry.kernel.name
    }
    return [
        each
        for name in sorted(names or [kernel_signature(entry).function])
        for each in _definitions(found, name, backend)
    ]


def _differences(
    found: Sources, functions: list[tuple[str, Function]], expected: Signature
) -> list[str]:
    return [
        f"{_place(found, file, function.line)}: {function.name} does not match op.yaml: "
        f"{difference}. {_wanted(expected)}"
        for file, function in functions
        if (difference := "; ".join(_compare(function.parameters, expected.parameters)))
    ]


def _compare(written: Sequence[Parameter], expected: Sequence[Parameter]) -> Iterator[str]:
    written = [parameter for parameter in written if "MetaConfig" not in parameter.type]
    if len(written) != len(expected):
        yield f"it has {len(written)} parameters, where op.yaml gives {len(expected)}"
        for verb, these, those in (("lacks", expected, written), ("adds", written, expected)):
            names = {parameter.name for parameter in those}
            if odd := [p for p in these if p.name not in names and "Context" not in p.type]:
                yield f"it {verb} `{_listed(odd)}`"
        return
    for position, (have, want) in enumerate(zip(written, expected, strict=True), start=1):
        is_context = "Context" in have.type and "Context" in want.type
        if not is_context and not same_type(have.type, want.type):
            yield f"parameter {position} is `{have}`, where op.yaml gives `{want}`"


def _listed(parameters: Sequence[Parameter]) -> str:
    return ", ".join(map(str, parameters))


def _wanted(expected: Signature) -> str:
    return f"Change op.yaml, or write:\n{expected}"


def _place(found: Sources, file: str, line: int) -> str:
    return locate(found.folder.path, file, line).partition("\n")[0]


def _registration_place(found: Sources, kernel: str, backend: Backend) -> str:
    places = (
        _place(found, file, registered.line)
        for file, registered in found.registrations(backend)
        if registered.kernel == kernel
    )
    return next(places, kernel_file(kernel, backend))
