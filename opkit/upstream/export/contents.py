"""All that an export is written from, each part made when it is first wanted."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from opkit.base.errors import OpkitError
from opkit.base.files import read_text, text_or_nothing
from opkit.base.messages import Message
from opkit.base.results import Progress, ignore_progress
from opkit.build.builder import Build, build
from opkit.build.custom_agreement import agreement_of
from opkit.build.emulator import Emulator
from opkit.build.paddle_install import PaddleInstall, find_paddle_install
from opkit.build.phi_toolchain import Profile
from opkit.check.examples import Case, ExampleSource, as_regressions
from opkit.check.folder import check_original
from opkit.check.results import CheckedOp
from opkit.run.host.loading import binaries_of
from opkit.run.loadable import OpUnderTest
from opkit.source.python import Module, imported_by, names_defined, names_read, parse
from opkit.source.python_excerpts import Excerpt, excerpt
from opkit.spec.dtypes import DTYPES
from opkit.spec.folder import API, NUMPY, REFERENCE, VERIFY
from opkit.spec.original import original_op, takes_same_arguments
from opkit.spec.sources import Backend, OpSources
from opkit.upstream.export.api.imports import dtype_conversion
from opkit.upstream.export.api.module_text import ApiText, example_statements
from opkit.upstream.export.api.parameters import ExportedParameter, parameters_of
from opkit.upstream.export.subject import Subject
from opkit.upstream.export.tests.patched_paddle import PatchedPaddle
from opkit.upstream.export.tests.runner import TestRunner
from opkit.upstream.export.tests.suite_text import SuiteText
from opkit.upstream.kernel_files import registered_dtypes
from opkit.upstream.notes import Note


@dataclass
class ExportContents:
    subject: Subject
    examples: ExampleSource
    progress: Progress = ignore_progress
    notes: list[Note] = field(default_factory=list)
    """What the tests lack. It grows as they are made."""

    @cached_property
    def op(self) -> OpUnderTest:
        return OpUnderTest(self.subject.spec, self.subject.folder.implementation())

    @property
    def sources(self) -> OpSources:
        return self.op.sources

    @cached_property
    def paddle(self) -> PaddleInstall:
        return find_paddle_install()

    @cached_property
    def build(self) -> Build | None:
        if not self.op.spec.compiled_entries:
            return None
        if self.op.spec.is_custom and self.op.is_for_gpu_alone:
            return build(self.op.spec, self.sources, self.paddle, Profile.QUICK, kind=Emulator)
        return build(self.op.spec, self.sources, self.paddle, Profile.FULL, extras=["bridge"])

    def require_built(self) -> Build | None:
        """Build the op now. Raises `BuildError`, so that no source that is wrong is exported."""
        return self.build

    @cached_property
    def dtypes(self) -> list[str]:
        """The dtypes that the API takes, which may be more than are checked."""
        names = [*self.subject.spec.dtypes, *self._registered("CPU"), *self._registered("GPU")]
        return list(dict.fromkeys(names))

    @cached_property
    def parameters(self) -> list[ExportedParameter]:
        return parameters_of(self.subject, self.dtypes)

    @cached_property
    def reference_module(self) -> Module:
        file = self.subject.folder.path / REFERENCE
        return parse(read_text(file), str(file))

    @cached_property
    def api(self) -> ApiText | None:
        subject = self.subject
        if not subject.is_new:
            return None
        bare = ApiText(subject, self.parameters)
        dtype = "float32" if "float32" in self._on_cpu else self._on_cpu[0]
        case = self.examples.for_docstring(dtype)
        if case is None:
            raise self._nothing_to_test()
        statements = example_statements(subject, self.parameters, case)
        return replace(bare, example=self.test_runner(bare).example(statements))

    def test_runner(self, api: ApiText | None) -> TestRunner:
        return self.runner_for(self.op, self.build, api=api)

    def runner_in(self, module: str) -> TestRunner:
        """Return what runs a test that imports a custom op from this module."""
        runner = self.test_runner(None)
        return replace(runner, patched=replace(runner.patched, module=module))

    def runner_for(
        self,
        op: OpUnderTest,
        built: Build | None,
        probes: Path | None = None,
        api: ApiText | None = None,
    ) -> TestRunner:
        """Return what runs tests on some form of the op, such as the one that was adopted."""
        # An API that was written for the checkout runs here on the wheel.
        text = (
            replace(api, dtype_conversion=self._wheels_dtype_conversion).module() if api else None
        )
        patched = PatchedPaddle(
            op, binaries_of(built, probes), text, self.subject.package, self.subject.is_method
        )
        return TestRunner(op, self.paddle, built, patched, probes)

    @cached_property
    def _wheels_dtype_conversion(self) -> str:
        return dtype_conversion(text_or_nothing(self.paddle.root / "framework/__init__.py"))

    @cached_property
    def original(self) -> OpUnderTest | None:
        """An adopted op as it was before the folder's edits, if that is known."""
        found = original_op(self.subject.spec, self.sources)
        return OpUnderTest(found[0], found[0].kind(found[1])) if found else None

    @cached_property
    def original_check(self) -> CheckedOp | None:
        """The check of the original, if today's references can judge it."""
        original = self.original
        if original is None or not takes_same_arguments(original.spec, self.subject.spec):
            return None
        self.progress(Message("checking the op as it was adopted"))
        return check_original(self.subject.folder, original, self.progress)

    @cached_property
    def failures(self) -> list[Case]:
        """The inputs that once failed. Those of a fix are found afresh, on the original source."""
        if self.original_check:
            return as_regressions(self.original_check.failing_cases)
        return self.examples.remembered_failures()

    @cached_property
    def test(self) -> SuiteText:
        """The test for a checkout. A fix's has the inputs that failed, and a few others."""
        subject, spec = self.subject, self.subject.spec
        if subject.origin:
            return replace(self._test(self._cases_of_fix()), has_static=False)
        if not subject.is_new:
            return self.plain_test
        test = self._test([*self.examples.usual(self._on_cpu), *self.failures])
        cases = self.examples.for_op_test(self._on_cpu) if spec.forward.kernel else []
        if spec.forward.kernel and not cases:
            text = Message(
                "The test has no OpTest class, as no reference gives the outputs to "
                "compare with, or the op has only half or complex dtypes. Upstream expects "
                "one: write it."
            )
            self.notes.append(Note(text))
        reference = excerpt(self.reference_module, NUMPY, f"ref_{spec.name}")
        return replace(
            test, op_test_cases=cases, reference=reference, wrong_dtype=self._wrong_dtype()
        )

    def _cases_of_fix(self) -> list[Case]:
        old = self.original.spec if self.original else None
        return list(self.examples.for_fix(self._on_cpu, self.failures, old))

    def _wrong_dtype(self) -> str:
        """Return a dtype that the generated API refuses in a static graph, if there is one."""
        spec = self.subject.spec
        # An API with `out` or aliases may be parsed in C++, which leaves the dtype to the kernel.
        if (
            not spec.forward.inputs
            or self.subject.own_api is not None
            or spec.api.out
            or spec.api.aliases
        ):
            return ""
        taken = self.parameters[0].dtypes
        return next((name for name in ("int8", "bool", "complex64") if name not in taken), "")

    @cached_property
    def plain_test(self) -> SuiteText:
        """The test for a file that stands alone. An API made of existing ops is copied into it."""
        test = self._test([*self.examples.usual(self._on_cpu), *self.failures])
        own = self.subject.own_api
        if own is None or self.subject.spec.defined_entries:
            return replace(test, has_static=self.subject.is_new)
        module = parse(own, str(self.subject.folder.path / API))
        nodes: list[ast.stmt] = [node for node in module.body if names_defined(node)]
        imports = [str(each) for each in imported_by(module) if each.bound in names_read(nodes)]
        return replace(test, api=Excerpt(tuple(imports), "\n\n\n".join(map(module.source, nodes))))

    def _test(self, cases: Sequence[Case]) -> SuiteText:
        name, samples = self.subject.name, self.examples.samples(self._on_cpu, cases)
        verify = excerpt(self.reference_module, VERIFY, f"verify_{name}")
        samples = [each for each in samples if verify or each.kind != "verified"]
        kept = [each.case for each in samples]
        for case in (each for each in cases if each.is_asked_for and each not in kept):
            text = Message(
                "This input is too large or has no answer, so it is no test: {case}",
                case=case.label,
            )
            self.notes.append(Note(text))
        if not samples:
            raise self._nothing_to_test()
        names = [] if self.op.spec.is_custom else [each.name for each in self.parameters]
        return SuiteText(self.subject, samples, names, verify=verify)

    @cached_property
    def _on_cpu(self) -> list[str]:
        """The checked dtypes that the CPU has. Upstream often gives half types to the GPU alone."""
        checked, registered = self.subject.spec.dtypes, self._registered("CPU")
        if self.op.spec.is_custom and not self.op.is_for_gpu_alone:
            for_gpu = agreement_of(self.op.spec, self.sources, "CPU").gpu_only_dtypes([])
            registered = [name for name in checked if name not in for_gpu]
        lacking = [n for n in checked if registered and DTYPES[n].is_half and n not in registered]
        return [name for name in checked if name not in lacking] or [*checked]

    def _registered(self, backend: Backend) -> list[str]:
        kernel = self.subject.spec.forward.kernel
        if kernel is None:
            return []
        return registered_dtypes(self.sources.texts.values(), kernel.name, backend) or []

    def _nothing_to_test(self) -> OpkitError:
        return OpkitError(
            Message(
                "{file} answers no ordinary case in a way that a test can hold, so nothing was "
                "written. Fill in {numpy}, or a {verify} that needs only NumPy and SciPy and is "
                "written in {name} itself, since the test gets a copy of it. Then make "
                "`opkit check` pass.",
                file=self.subject.folder.path / REFERENCE,
                numpy=NUMPY,
                verify=VERIFY,
                name=REFERENCE,
            )
        )
