"""Building an op for its targets and starting them. One that fails does not stop the others."""

from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace

from opkit.build.agreement import check_registered, gpu_only_dtypes
from opkit.build.builder import Build, build
from opkit.build.emulator import Emulator
from opkit.build.nvcc import Cuda, CudaCompileOnly
from opkit.build.platform import Platform
from opkit.build.toolchain import Profile
from opkit.check.plan import Plan
from opkit.check.result import Finding, Result, Status
from opkit.check.trial import Bench
from opkit.errors import BuildError, OpkitError, UnsupportedError
from opkit.run.runner import Runner
from opkit.run.targets import CPU, CUDA, SAME_AS, Target

Attempt = Build | BuildError | UnsupportedError


@dataclass
class Lineup:
    plan: Plan
    targets: list[Target]
    results: list[Result] = field(default_factory=list)
    """The rows of the checks `build` and `compile`."""
    errors: list[str] = field(default_factory=list)
    """Why a target that was asked for by name did not run."""
    _attempts: dict[type[Platform], Attempt] = field(default_factory=dict)

    @property
    def builds(self) -> list[Build]:
        return [attempt for attempt in self._attempts.values() if isinstance(attempt, Build)]

    @property
    def findings(self) -> list[Finding]:
        found: dict[tuple[str, str], Finding] = {}
        for row in (row for row in self.results if row.is_failure):
            finding = Finding(row.op, row.check, row.status, row.detail, ())
            finding = found.get((row.check, row.detail), finding)
            found[row.check, row.detail] = replace(finding, targets=(*finding.targets, row.target))
        return list(found.values())

    def build(self) -> None:
        """The CPU's comes first, and if the op fails there, it is not built again to fail again."""
        if not self.plan.folder.spec.has_kernels:
            return
        kinds = {target.platform: None for target in self.targets}
        for kind in sorted(kinds, key=lambda kind: kind is not Platform):
            self._attempt(kind)
        if self._compares_with_cpu:
            self._attempt(Platform)
        if self._compiles_for_gpu:
            self._attempt(CudaCompileOnly)
        self._spare_what_nvcc_takes()

    def start(self, stack: ExitStack) -> list[Bench]:
        plan, spec = self.plan, self.plan.folder.spec
        _ = plan.references.functions
        benches = []
        for target in self.targets:
            try:
                benches.append(self._bench(stack, target))
            except BuildError as error:
                self._add(target, "build", "fail", str(error))
            except UnsupportedError as error:
                self._add(target, "build", "skip", str(error))
                if plan.options.targets and not self._is_cpu_at_fault:
                    self.errors.append(f"The target {target.name} cannot run {spec.name}: {error}")
            else:
                if spec.has_kernels:
                    self._add(target, "build", "pass")
        if self._compiles_for_gpu:
            self._add_compile_row()
        if benches and not (plan.options.quick or plan.options.configs):
            self._add_peers(stack, benches)
        return benches

    @property
    def _compares_with_cpu(self) -> bool:
        on_gpu = any(target.platform.backend == "GPU" for target in self.targets)
        return on_gpu and not self.plan.options.quick

    @property
    def _compiles_for_gpu(self) -> bool:
        options = self.plan.options
        is_whole = not (options.quick or options.targets or options.configs)
        return is_whole and self.plan.folder.has_gpu_kernels and CUDA not in self.targets

    @property
    def _is_cpu_at_fault(self) -> bool:
        is_checked = any(target.platform is Platform for target in self.targets)
        return is_checked and isinstance(self._attempts.get(Platform), BuildError)

    def _attempt(self, kind: type[Platform]) -> None:
        if kind in self._attempts:
            return
        options = self.plan.options
        profile = Profile.QUICK if options.quick else Profile.FULL
        profile = Profile.SANITIZE if options.sanitize else profile
        try:
            if self._is_cpu_at_fault:
                raise UnsupportedError("not built, as the CPU kernels do not build")
            extras = [each for t in self.targets if t.platform is kind for each in t.extras]
            self._attempts[kind] = build(self.plan.folder, profile, extras=extras, kind=kind)
        except (BuildError, UnsupportedError) as error:
            self._attempts[kind] = error
        except OpkitError as error:
            if kind is not CudaCompileOnly:
                raise
            # Nobody asked for nvcc, so a broken one must not keep the rest from being checked.
            self._attempts[kind] = UnsupportedError(str(error))

    def _spare_what_nvcc_takes(self) -> None:
        """Then it is the emulator that falls short, and not the op."""
        error = self._attempts.get(Emulator)
        if isinstance(error, BuildError) and any(isinstance(b.platform, Cuda) for b in self.builds):
            self._attempts[Emulator] = UnsupportedError(
                f"nvcc takes it, and the emulator does not: {error}"
            )

    def _bench(self, stack: ExitStack, target: Target) -> Bench:
        plan, attempt = self.plan, self._attempts.get(target.platform)
        if isinstance(attempt, Exception):
            raise attempt
        runner = stack.enter_context(
            closing(Runner(target, plan.folder, attempt, plan.options.timeout))
        )
        registered = runner.start()
        bench = Bench(plan.folder.spec, plan.references, runner, plan.options.seed)
        if attempt:
            loaded = attempt.sources, registered, attempt.platform.backend
            if problems := check_registered(*loaded):
                raise BuildError("\n".join(problems))
            bench.gpu_only_dtypes = gpu_only_dtypes(*loaded)
        return bench

    def _add_peers(self, stack: ExitStack, benches: list[Bench]) -> None:
        """What each target is compared with, besides the references."""
        folder = self.plan.folder
        same_as: Runner | str | None = None
        if folder.spec.same_as and not (same_as := SAME_AS.why_not(folder)):
            same_as = stack.enter_context(
                closing(Runner(SAME_AS, folder, None, self.plan.options.timeout))
            )
            same_as.start()
        cpu: Bench | str | None = next((b for b in benches if b.runner.target is CPU), None)
        if self._compares_with_cpu and cpu is None:
            try:
                cpu = self._bench(stack, CPU)
            except (BuildError, UnsupportedError) as error:
                cpu = f"the CPU kernels do not run: {error}"
        for bench in benches:
            bench.same_as = same_as
            if bench.runner.target.platform.backend == "GPU":
                bench.cpu = cpu

    def _add_compile_row(self) -> None:
        attempt = self._attempts[CudaCompileOnly]
        if isinstance(attempt, Build):
            self._add(CUDA, "compile", "pass", f"{attempt.platform.description}, and not run")
        else:
            status: Status = "fail" if isinstance(attempt, BuildError) else "skip"
            self._add(CUDA, "compile", status, str(attempt))

    def _add(self, target: Target, check: str, status: Status, detail: str = "") -> None:
        self.results.append(
            Result(self.plan.folder.spec.name, target.name, check, "", status, detail)
        )
