"""All that an export is written from, each part made when it is first wanted."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from opkit.base.errors import OpkitError
from opkit.base.files import read_text
from opkit.base.messages import Message
from opkit.build.builder import Build, build
from opkit.build.paddle_install import PaddleInstall, find_paddle_install
from opkit.build.phi_toolchain import Profile
from opkit.check.examples import Case, ExampleSource
from opkit.run.host.loading import binaries_of
from opkit.run.loadable import OpUnderTest
from opkit.source.python import Module, imported_by, names_defined, names_read, parse
from opkit.source.python_excerpts import Excerpt, excerpt
from opkit.spec.dtypes import DTYPES
from opkit.spec.folder import API, NUMPY, REFERENCE, VERIFY
from opkit.spec.sources import Backend, OpSources
from opkit.upstream.export.api.module_text import ApiText, example_statements
from opkit.upstream.export.api.parameters import ApiParameter, parameters_of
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
    def parameters(self) -> list[ApiParameter]:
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
        return TestRunner(
            self.op,
            self.paddle,
            self.build,
            PatchedPaddle(
                self.subject, self.op, binaries_of(self.build), api.module() if api else None
            ),
        )

    @cached_property
    def failures(self) -> list[Case]:
        return self.examples.failures()

    @cached_property
    def test(self) -> SuiteText:
        """The test for a checkout. A fix's has the inputs that failed, or else one other."""
        subject, spec = self.subject, self.subject.spec
        if subject.origin:
            test = self._test(self.failures or list(self.examples.usual(self._on_cpu))[:1])
            return replace(test, has_static=False)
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
        for case in (each for each in self.failures if each not in kept):
            text = Message(
                "A failure is too large or has no answer, so it is no test: {case}", case=case.label
            )
            self.notes.append(Note(text))
        if not samples:
            raise self._nothing_to_test()
        return SuiteText(
            self.subject, samples, [each.name for each in self.parameters], verify=verify
        )

    @cached_property
    def _on_cpu(self) -> list[str]:
        """The checked dtypes that the CPU has. Upstream often gives half types to the GPU alone."""
        checked, registered = self.subject.spec.dtypes, self._registered("CPU")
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
