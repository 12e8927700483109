"""Saying where a custom op's registrations and op.yaml disagree. The loaded library decides."""

from collections.abc import Iterator, Sequence

from opkit.base.messages import Message, lines, listed, message_of, sentences
from opkit.build.agreement import Agreement
from opkit.build.error_summary import Diagnostic
from opkit.build.paddle_install import PaddleInstall
from opkit.emit.custom import builder_calls, kernel_signature_of
from opkit.source.cpp import Function, functions_named
from opkit.source.custom_ops import (
    ENTRY_SUFFIXES,
    MACROS,
    CustomSignature,
    is_input,
    registrations_of,
)
from opkit.source.reach import reached_blocks
from opkit.spec.custom import in_names_of, signatures_of
from opkit.spec.op_spec import OpSpec
from opkit.spec.problems import SpecError
from opkit.spec.registered import RegisteredKernel
from opkit.spec.sources import Backend, OpSources


def agreement_of(spec: OpSpec, sources: OpSources, backend: Backend) -> Agreement:
    return (CustomAgreement if spec.is_custom else Agreement)(spec, sources, backend)


class CustomAgreement(Agreement):
    def explain_compile_failure(self, output: str, paddle: PaddleInstall) -> list[Diagnostic]:
        """Explain a parameter of a type that PD_KERNEL does not take, which fails in a header."""
        if "ComputeCallHelper" not in output:
            return []
        found = []
        for order, file, function in self._registered_functions():
            if function.name in output:
                problem = Message(
                    "{place}: {function} has a parameter or a result that Paddle does not allow a "
                    "custom op.",
                    place=self.sources.locate(file, function.line).title,
                    function=function.name,
                )
                found.append(Diagnostic(self._with_wanted(problem, order, function), (file,)))
        return found

    def registration_problems(self, kernels: Sequence[RegisteredKernel]) -> list[str]:
        spec = self.spec
        names = [spec.name + suffix for suffix in ENTRY_SUFFIXES]
        own = [each for each in kernels if each.name in names]
        if not own:
            return [self._unregistered(kernels)]
        if [each.name for each in own] != names[: len(own)]:
            places = [self._place(order) for order in range(len(names))]
            return [
                Message(
                    "Paddle needs {macros} once each and in that order, and {op} has: {found} "
                    "({places}).",
                    macros=listed(MACROS[: max(names.index(each.name) for each in own) + 1]),
                    op=spec.name,
                    found=listed(MACROS[names.index(each.name)] for each in own),
                    places=listed(filter(None, places)),
                )
            ]
        try:
            registered = in_names_of(spec, [each.signature for each in own])
        except (ValueError, SpecError) as error:
            return [Message("{place}: {problem}.", place=self._place(0), problem=message_of(error))]
        return list(self._unlike_spec(registered)) or list(self._unlike_functions())

    def gpu_only_dtypes(self, kernels: Sequence[RegisteredKernel]) -> set[str]:
        """A registration does not list dtypes. The half types are taken to be for its .cu files."""
        if self.backend == "GPU" or not self.sources.has_gpu_kernels:
            return set()
        on_host = {k: text for k, text in self.sources.texts.items() if not k.endswith(".cu")}
        used = reached_blocks(on_host, self.spec.kernel_entries)
        has_half = any(word in block.code for block in used for word in ("HALF", "FLOAT16"))
        return set() if has_half else {"float16", "bfloat16"} & set(self.spec.dtypes)

    def misordered_parameters(self) -> Iterator[Message]:
        for order, file, function in self._registered_functions():
            wanted = [arg.name for arg in self.spec.entries[order].args]
            parameters = sorted(function.parameters, key=lambda each: not is_input(each.type))
            names = [parameter.name for parameter in parameters]
            if names != wanted and sorted(names) == sorted(wanted):
                problem = Message(
                    "{place}: {function} names its parameters in another order than its "
                    "registration, and they are passed by position.",
                    place=self.sources.locate(file, function.line).title,
                    function=function.name,
                )
                yield self._with_wanted(problem, order, function)

    def _unregistered(self, kernels: Sequence[RegisteredKernel]) -> Message:
        return Message(
            "No file has PD_BUILD_OP({op}) with a SetKernelFn (registered: {others}). Add it, or "
            "rename the op in op.yaml.",
            op=self.spec.name,
            others=listed(sorted({each.name for each in kernels})) or Message("nothing"),
        )

    def _unlike_spec(self, registered: Sequence[CustomSignature]) -> Iterator[Message]:
        wanted = signatures_of(self.spec)
        for order in range(max(len(wanted), len(registered))):
            if order >= len(wanted):
                yield Message(
                    "{place}: {macro} registers a gradient that op.yaml lacks, so it would not be "
                    "checked. Turn it on in the form or with `opkit edit`, or remove it.",
                    place=self._place(order),
                    macro=MACROS[order],
                )
            elif order >= len(registered):
                yield Message(
                    "op.yaml has {entry}, and no file has {macro}({op}) with a SetKernelFn. Add "
                    "that, or turn the gradient off in the form or with `opkit edit`.",
                    entry=self.spec.entries[order].name,
                    macro=MACROS[order],
                    op=self.spec.name,
                )
            elif registered[order] != wanted[order]:
                problem = Message(
                    "{place}: {macro} does not match {entry} in op.yaml. Change op.yaml, as the "
                    "form and `opkit edit` do, or register:",
                    place=self._place(order),
                    macro=MACROS[order],
                    entry=self.spec.entries[order].name,
                )
                yield lines(problem, *builder_calls(wanted[order]).values())
            else:
                continue
            return

    def _unlike_functions(self) -> Iterator[Message]:
        """Paddle lets a function leave out its last inputs or attributes, and take no more."""
        for order, file, function in self._registered_functions():
            entry = self.spec.entries[order]
            taken = [each.type for each in function.parameters if "*" not in each.type]
            if len(taken) > len(entry.args):
                problem = Message(
                    "{place}: {function} takes {count} arguments, and its registration lists "
                    "{expected} inputs and attributes.",
                    place=self.sources.locate(file, function.line).title,
                    function=function.name,
                    count=len(taken),
                    expected=len(entry.args),
                )
                yield self._with_wanted(problem, order, function)

    def _registered_functions(self) -> Iterator[tuple[int, str, Function]]:
        """Yield the definition of each function that op.yaml has an entry for, after its order."""
        for _, registration in registrations_of(self.sources.texts, self.spec.name):
            defined = [
                (file, function)
                for file, text in self.sources.texts.items()
                for function in functions_named(text, [registration.function()])
                if function.body_span
            ]
            if len(defined) == 1 and registration.order < len(self.spec.entries):
                yield registration.order, *defined[0]

    def _with_wanted(self, problem: Message, order: int, function: Function) -> Message:
        signature = kernel_signature_of(self.spec.entries[order], function.name)
        return sentences(problem, Message("op.yaml gives:\n{signature}", signature=signature))

    def _place(self, order: int) -> str:
        return listed(
            self.sources.locate(file, each.line).title
            for file, each in registrations_of(self.sources.texts, self.spec.name)
            if each.order == order
        )
