"""Saying in plain words where the C++ and op.yaml disagree.

The compiler and the loaded library decide whether they do, for they see through aliases. The
source is read only to name the parameter and the line.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from opkit.base.files import text_or_nothing
from opkit.base.messages import Message, joined, listed, sentences
from opkit.build.diagnostics import compiler_lines, parse_errors
from opkit.build.error_summary import Diagnostic
from opkit.build.paddle_install import PaddleInstall, infer_meta_header
from opkit.emit.signatures import Signature, infer_meta_signature, kernel_signature
from opkit.emit.sources import registered_dtypes, registration
from opkit.source.cpp import CppParameter, Function, find_functions, same_type
from opkit.source.custom_ops import registrations_of
from opkit.spec.dtypes import DTYPES
from opkit.spec.entry import Entry
from opkit.spec.folder import INFER_META, KERNELS, kernel_file
from opkit.spec.op_spec import OpSpec
from opkit.spec.origin import kernels_without_cpu
from opkit.spec.registered import RegisteredKernel
from opkit.spec.sources import Backend, OpSources


@dataclass(frozen=True)
class Agreement:
    """Compares an op's C++ for one backend with its op.yaml."""

    spec: OpSpec
    sources: OpSources
    backend: Backend

    def explain_compile_failure(self, output: str, paddle: PaddleInstall) -> list[Diagnostic]:
        """Return the disagreements that can be the cause of what the compiler printed."""
        said = [error.message for error in parse_errors(output) if not error.is_authored]
        # For an argument of the wrong type, g++ names the function only in a note.
        said += [line for line in compiler_lines(output) if "initializing argument" in line]
        errors = "\n".join(said)
        found = []
        for name, entry in self.spec.kernel_entries.items():
            if "multiple definition" in errors or "duplicate symbol" in errors:
                found += [Diagnostic(text) for text in self._registered_twice(name)]
            kernel, infer_meta = kernel_signature(entry), infer_meta_signature(entry)
            # A definition unlike the generated declaration overloads it, and registration fails.
            if "'Erase" in errors or "overloaded function" in errors or kernel.function in errors:
                found += self._differences(self._kernel_functions(entry), kernel)
            if infer_meta.function not in errors:
                continue
            if own := self._definitions(infer_meta.function):
                found += self._differences(own, infer_meta)
            elif header := infer_meta_header(paddle, infer_meta.function):
                found.append(_misused_infer_meta(entry, paddle.include / header))
        return found

    def registration_problems(self, kernels: Sequence[RegisteredKernel]) -> list[str]:
        """Return what is wrong with the kernels that a library registered."""
        problems: list[str] = []
        for name, entry in self.spec.kernel_entries.items():
            own = [each for each in kernels if (each.name, each.backend) == (name, self.backend)]
            dtypes = [each.dtype for each in own]
            if len(set(dtypes)) < len(dtypes):
                problems += self._registered_twice(name) or [
                    Message("The kernel {kernel} is registered twice for one dtype.", kernel=name)
                ]
            elif own:
                problems += self._wrong_parameters(name, entry, own)
                have = {each.dtype for each in own} | self.gpu_only_dtypes(kernels)
                problems += self._missing_dtypes(name, entry, have)
            elif self.backend == "CPU" and name in kernels_without_cpu(self.sources):
                continue
            # Paddle runs a gradient with no GPU kernel on the CPU. Its checks are skipped.
            elif self.backend == "CPU" or entry is self.spec.forward:
                problems.append(self._not_registered(name, entry, kernels))
        return problems

    def gpu_only_dtypes(self, kernels: Sequence[RegisteredKernel]) -> set[str]:
        """Return the half types that a CPU library leaves to the GPU kernels, as most ops do."""
        kernel = self.spec.forward.kernel
        if self.backend == "GPU" or kernel is None:
            return set()
        have = {each.dtype for each in kernels if each.name == kernel.name}
        return {
            name
            for name in self.spec.dtypes
            if DTYPES[name].is_half and not have & {name, None}
            for _, registered in self.sources.registrations("GPU")
            if any(same_type(cpp, DTYPES[name].cpp) for cpp in registered.cpp_types)
        }

    def misordered_parameters(self) -> Iterator[Message]:
        """Yield the kernels that have op.yaml's parameter names in another order. They compile."""
        for entry in self.spec.kernel_entries.values():
            expected = kernel_signature(entry)
            wanted = [parameter.name for parameter in expected.parameters[1:]]
            for file, function in self._kernel_functions(entry):
                names = [parameter.name for parameter in function.parameters[1:]]
                if names != wanted and sorted(names) == sorted(wanted):
                    problem = Message(
                        "{place}: {function} names its parameters in another order than op.yaml, "
                        "and they are passed by position.",
                        place=self.sources.locate(file, function.line).title,
                        function=function.name,
                    )
                    yield sentences(problem, _wanted(expected))

    def _registered_twice(self, kernel: str) -> list[Message]:
        """Return a message that names the files, if there are several that register a kernel."""
        places = {
            file: self.sources.locate(file, registered.line).title
            for file, registered in self.sources.registrations(self.backend)
            if registered.kernel == kernel
        }
        if len(places) < 2:
            return []
        return [
            Message(
                "The kernel {kernel} is registered in more than one file: {places}. Every file "
                "under kernels/ is compiled, so delete the copy or move it out of the folder.",
                kernel=kernel,
                places=listed(places.values()),
            )
        ]

    def _not_registered(
        self, name: str, entry: Entry, kernels: Sequence[RegisteredKernel]
    ) -> Message:
        for file, _ in registrations_of(self.sources.texts, self.spec.name)[:1]:
            return Message(
                "{file} registers a custom op, and op.yaml is for a PHI kernel. Make a folder for "
                "it: opkit adopt {op} --from {path} --to DIR",
                file=file,
                op=self.spec.name,
                path=self.sources.location / file,
            )
        others = sorted({(each.name, each.backend) for each in kernels})
        described = [Message("{kernel} on {backend}", kernel=k, backend=b) for k, b in others]
        cpp_types = [DTYPES[dtype].cpp for dtype in registered_dtypes(self.spec, entry)]
        function = f"phi::{kernel_signature(entry).function}"
        return Message(
            "op.yaml names the kernel {kernel}, but no file registers it for {backend} "
            "(registered: {others}). End {file} with:\n{macro} {{}}",
            kernel=name,
            backend=self.backend,
            others=listed(described) or Message("nothing"),
            file=kernel_file(name, self.backend),
            macro=registration(name, function, cpp_types, self.backend),
        )

    def _wrong_parameters(
        self, name: str, entry: Entry, kernels: Sequence[RegisteredKernel]
    ) -> Iterator[str]:
        expected = kernel_signature(entry)
        expected_types = tuple(parameter.type for parameter in expected.parameters)
        for wrong in {kernel.parameter_types for kernel in kernels} - {expected_types}:
            if differences := self._differences(self._kernel_functions(entry), expected):
                yield from (each.text for each in differences)
            else:
                problem = Message(
                    "The kernel registered as {kernel} takes ({types}).",
                    kernel=name,
                    types=", ".join(wrong),
                )
                yield sentences(problem, _wanted(expected))

    def _missing_dtypes(self, name: str, entry: Entry, have: set[str | None]) -> Iterator[Message]:
        missing = [dtype for dtype in registered_dtypes(self.spec, entry) if dtype not in have]
        takes_every_dtype = None in have
        if missing and not takes_every_dtype and self._follows_dtype_under_check(entry):
            yield Message(
                "{place}: op.yaml lists {dtypes} in `dtypes`, but the kernel {kernel} is not "
                "registered for that. Add {types} to PD_REGISTER_KERNEL, or take it out of "
                "`dtypes`.",
                place=self._registration_place(name),
                dtypes=listed(missing),
                kernel=name,
                types=", ".join(DTYPES[dtype].cpp for dtype in missing),
            )

    def _follows_dtype_under_check(self, entry: Entry) -> bool:
        """Return whether `dtypes` says which kernels run. An argument of fixed dtype may choose."""
        spec = self.spec
        selector = (entry.kernel and entry.kernel.data_type) or ""
        if "(" in selector or "::" in selector:
            return False
        name = selector.partition(">")[0].strip()
        domain, chooser = spec.domain(name), spec.forward.arg(name)
        if domain.dtype or (domain.choices and chooser and not chooser.is_tensor):
            return False
        # The gradient of a complex op's output may be real, and it is what chooses the kernel.
        is_chosen_by_gradient = entry is not spec.forward and spec.forward.arg(selector) is None
        return not (is_chosen_by_gradient and any(DTYPES[name].is_complex for name in spec.dtypes))

    def _definitions(self, name: str) -> list[tuple[str, Function]]:
        def is_for_other_backend(file: str) -> bool:
            if self.backend == "CPU":
                return file.endswith(".cu")
            return file.startswith(f"{KERNELS}/cpu/")

        return [
            (file, function)
            for file, text in self.sources.texts.items()
            if name in text and not is_for_other_backend(file)
            for function in find_functions(text)
            if function.name == name
        ]

    def _kernel_functions(self, entry: Entry) -> list[tuple[str, Function]]:
        assert entry.kernel
        names = {
            registered.function.rpartition("::")[2]
            for _, registered in self.sources.registrations(self.backend)
            if registered.kernel == entry.kernel.name
        }
        names = names or {kernel_signature(entry).function}
        return [each for name in sorted(names) for each in self._definitions(name)]

    def _differences(
        self, functions: list[tuple[str, Function]], expected: Signature
    ) -> list[Diagnostic]:
        found = []
        for file, function in functions:
            if differences := list(_compare(function.parameters, expected.parameters)):
                problem = Message(
                    "{place}: {function} does not match op.yaml: {differences}.",
                    place=self.sources.locate(file, function.line).title,
                    function=function.name,
                    differences=joined("; ", differences),
                )
                found.append(Diagnostic(sentences(problem, _wanted(expected)), (file,)))
        return found

    def _registration_place(self, kernel: str) -> str:
        for file, registered in self.sources.registrations(self.backend):
            if registered.kernel == kernel:
                return self.sources.locate(file, registered.line).title
        return kernel_file(kernel, self.backend)


def _misused_infer_meta(entry: Entry, header: Path) -> Diagnostic:
    called = infer_meta_signature(entry)
    declared = find_functions(text_or_nothing(header))
    takes = next(each.parameters for each in declared if each.name == called.function)
    text = Message(
        "op.yaml calls Paddle's {function}, which takes ({takes}), with ({given}). Name the right "
        "arguments in `infer_meta.param` of {op}, or define the function in {file}.",
        function=called.function,
        takes=_parameter_list(takes),
        given=_parameter_list(called.parameters),
        op=entry.name,
        file=INFER_META,
    )
    return Diagnostic(text)


def _compare(
    written: Sequence[CppParameter], expected: Sequence[CppParameter]
) -> Iterator[Message]:
    written = [parameter for parameter in written if "MetaConfig" not in parameter.type]
    if len(written) != len(expected):
        yield Message(
            "it has {count} parameters, where op.yaml gives {expected}",
            count=len(written),
            expected=len(expected),
        )
        if lacking := _only_in(expected, written):
            yield Message("it lacks `{parameters}`", parameters=_parameter_list(lacking))
        if added := _only_in(written, expected):
            yield Message("it adds `{parameters}`", parameters=_parameter_list(added))
        return
    for position, (have, want) in enumerate(zip(written, expected, strict=True), start=1):
        is_context = "Context" in have.type and "Context" in want.type
        if not is_context and not same_type(have.type, want.type):
            yield Message(
                "parameter {position} is `{have}`, where op.yaml gives `{want}`",
                position=position,
                have=have,
                want=want,
            )


def _only_in(these: Sequence[CppParameter], those: Sequence[CppParameter]) -> list[CppParameter]:
    names = {parameter.name for parameter in those}
    return [each for each in these if each.name not in names and "Context" not in each.type]


def _parameter_list(parameters: Sequence[CppParameter]) -> str:
    return ", ".join(map(str, parameters))


def _wanted(expected: Signature) -> Message:
    return Message("Change op.yaml, or write:\n{signature}", signature=expected)
