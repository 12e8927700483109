"""The handle on an op folder. It keeps nothing but the path: every call reads the folder afresh.

A method imports the builder, the checker or the exporter when it is called. Together they would
triple the time that it takes to make or edit an op from a terminal.
"""

import os
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from opkit import authoring
from opkit.authoring.existing import explain_differences, remember_arguments
from opkit.authoring.set_aside import EditedOp
from opkit.base.errors import OpkitError, explaining_os_errors
from opkit.base.files import given_path
from opkit.base.messages import Message, translate
from opkit.base.writing import write_together
from opkit.check.options import BENCHMARK_SIZES, CheckOptions
from opkit.run.loadable import OpUnderTest
from opkit.spec.draft import Draft, default_name
from opkit.spec.folder import REFERENCE, OpFolder, require_op_folder
from opkit.spec.grammar import NAME
from opkit.spec.sources import SPEC

if TYPE_CHECKING:
    from opkit.build.builder import Build
    from opkit.report.benchmark import Benchmark
    from opkit.report.report import Report
    from opkit.upstream.patch import Patch

Cases = Mapping[str, Mapping[str, Any]]
PathArgument = str | os.PathLike[str]
TorchNames = Mapping[str, Sequence[str]]

_USUAL_DTYPES = ("float32", "float64")


class Op:
    """An op folder: op.yaml, reference.py and the C++ sources."""

    def __init__(self, path: PathArgument) -> None:
        self.path = require_op_folder(given_path("path", path))

    def __repr__(self) -> str:
        return f"Op({str(self.path)!r})"

    def __fspath__(self) -> str:
        return str(self.path)

    @classmethod
    @explaining_os_errors()
    def new(
        cls,
        path: PathArgument,
        *,
        args: str | None = None,
        output: str = "Tensor(out)",
        name: str | None = None,
        dtypes: Sequence[str] = _USUAL_DTYPES,
        backward: bool = True,
        backward_needs: Sequence[str] | None = None,
        no_gradient: Sequence[str] = (),
        cases: Cases | None = None,
        builtin: str | None = None,
        same_as: str = "",
        gpu: bool = False,
        optional: Sequence[str] = (),
        intermediate: Sequence[str] = (),
        inplace: str = "",
        view: str = "",
        invoke: str = "",
        backward_invoke: str = "",
        double_backward: bool = False,
        summary: str = "",
        aliases: TorchNames | None = None,
        out: bool = False,
        from_torch: str = "",
        exist_ok: bool = False,
        custom: bool = False,
    ) -> "Op":
        """Write a folder with skeletons that compile, and fail the check until they are filled in.

        `args` and `output` are in the grammar of Paddle's ops.yaml, and `cases` is that key of
        op.yaml. The name is by default the folder's. With `builtin`, the dotted name of an
        installed API, there are no kernels, and if there are no `args` either, all is worked out
        and the folder is ready to check. `from_torch`, the dotted name of a function of torch's,
        also stands in place of `args`, and gives the reference. With `gpu`, there are GPU kernels
        too. With `exist_ok`, an op that is there is left as it is, and any argument that would have
        made another op is reported. With `custom`, it is one file for PD_BUILD_OP: a .cc or, with
        `gpu`, a .cu. The rest are as in `edit`, but for `invoke`, the call that the op makes in
        place of having a kernel.
        """
        folder = given_path("path", path).resolve()
        exists = (folder / SPEC).exists()
        if exists and not exist_ok:
            raise OpkitError(
                Message(
                    "{file} already exists. Choose another folder, or change this op with "
                    "`opkit edit`.",
                    file=folder / SPEC,
                )
            )
        fallback = default_name(folder.name, builtin)
        if not exists and not name and not re.fullmatch(NAME, fallback):
            raise OpkitError(
                Message(
                    "The op cannot be called {name!r}, as its folder is. Give it a name of "
                    "ASCII letters, digits and _, with `name` or --name.",
                    name=fallback,
                )
            )
        draft = Draft(
            name=name or fallback,
            args=args or "",
            output=output,
            dtypes=_names(dtypes),
            backward=backward,
            backward_needs=None if backward_needs is None else _names(backward_needs),
            no_gradient=_names(no_gradient),
            same_as=same_as,
            cases=_cases(cases or {}),
            builtin=builtin,
            optional=_names(optional),
            intermediate=_names(intermediate),
            inplace=inplace,
            view=view,
            invoke=invoke,
            backward_invoke=backward_invoke,
            double_backward=double_backward,
            summary=summary,
            aliases=_aliases(aliases or {}),
            out=out,
            custom=custom,
        )
        if custom and builtin:
            raise OpkitError(Message("An op is either a custom op or a built-in. Leave out one."))
        if args is not None and from_torch:
            raise OpkitError(Message("Give either the op's arguments or a function of torch's."))
        if args is None:
            if not exists:
                _write_inferred(
                    folder, draft, from_torch, gpu=gpu, has_dtypes=dtypes is not _USUAL_DTYPES
                )
            return cls(folder)
        if exists:
            if differences := explain_differences(folder, draft, gpu=gpu):
                print(translate(differences), file=sys.stderr)
            return cls(folder)
        authoring.save_spec(folder, draft.with_placeholders().to_spec(), gpu=gpu)
        if exist_ok:
            remember_arguments(folder, draft, gpu=gpu)
        return cls(folder)

    @classmethod
    @explaining_os_errors()
    def adopt(
        cls,
        name: str,
        *,
        checkout: PathArgument,
        to: PathArgument,
        helpers: Sequence[str] = (),
        gpu: bool = True,
    ) -> "Op":
        """Make a folder of an op in a Paddle checkout, with its sources as they are there.

        The op is followed to the code that computes it. `helpers` are further shared files to take
        along, such as "funcs/math_function.cc". Without `gpu`, its GPU kernels are left behind.
        If torch has the op too, reference.py and `cases` are filled in.

        `checkout` may also be a folder or a file of any project that has PD_BUILD_OP(name).
        """
        from opkit.build.paddle_install import find_paddle_install
        from opkit.upstream.adopt import adopt
        from opkit.upstream.adopt_custom import adopt_custom, project_with
        from opkit.upstream.checkout import Checkout

        place, folder = given_path("checkout", checkout), given_path("to", to).resolve()
        paddle = find_paddle_install()
        if project := project_with(name, place):
            adopt_custom(name, project, folder, paddle, helpers=_names(helpers), gpu=gpu)
        else:
            adopt(name, Checkout.open(place), folder, paddle, helpers=_names(helpers), gpu=gpu)
        return cls(to)

    @explaining_os_errors()
    def own_code(self) -> list[str]:
        """List by file the functions and functors that the kernels lead to, with their lines."""
        from opkit.authoring.definitions import own_code

        return own_code(OpFolder.open(self.path))

    @explaining_os_errors()
    def from_wheel(self) -> list[str]:
        """Build the op, and list the kernels and helpers that it still takes from the wheel."""
        from opkit.build.provenance import from_wheel
        from opkit.run.host.runner import Runner
        from opkit.run.host.targets import CPU, EMULATED

        op = _opened(self.path)
        built = _built(op)
        if built is None:
            return []
        target = EMULATED if built.platform.backend == "GPU" else CPU
        with closing(Runner(target, op, built.toolchain.paddle, built, timeout=60)) as runner:
            runner.start()
        return from_wheel(built.sources, built.library)

    @explaining_os_errors()
    def edit(
        self,
        *,
        name: str | None = None,
        args: str | None = None,
        output: str | None = None,
        dtypes: Sequence[str] | None = None,
        backward: bool | None = None,
        backward_needs: Sequence[str] | None = None,
        no_gradient: Sequence[str] | None = None,
        optional: Sequence[str] | None = None,
        cases: Cases | None = None,
        gpu: bool | None = None,
        intermediate: Sequence[str] | None = None,
        inplace: str | None = None,
        view: str | None = None,
        backward_invoke: str | None = None,
        double_backward: bool | None = None,
        same_as: str | None = None,
        summary: str | None = None,
        aliases: TorchNames | None = None,
        out: bool | None = None,
    ) -> list[str]:
        """Change op.yaml as the form does, and give the files that changed.

        The backward entry and the C++ signatures follow. No function body is touched.
        `backward_needs` names the inputs and outputs whose values the gradient kernel reads,
        `no_gradient` the outputs that have no gradient, and `optional` the tensors that may be
        absent. `gpu` adds skeletons of GPU kernels, or sets the GPU kernels aside.
        `intermediate`, `inplace` and `view` are those keys of ops.yaml, and `backward_invoke` is
        the gradient's `invoke`. `double_backward` derives the entry of second order.
        `aliases` gives PyTorch's names for arguments, as in {"x": ["input"]}, `out` adds that
        keyword, and `summary` is the first line of the exported docstring. `same_as` is a built-in
        to compare with, or "" for none.
        """
        edited = EditedOp.open(self.path)
        draft = edited.draft
        draft = draft.with_signature(args or draft.args, output or draft.output)
        lists = {
            "dtypes": dtypes,
            "backward_needs": backward_needs,
            "no_gradient": no_gradient,
            "optional": optional,
            "intermediate": intermediate,
        }
        changes: dict[str, Any] = {key: _names(v) for key, v in lists.items() if v is not None}
        others = {
            "backward": backward,
            "inplace": inplace,
            "view": view,
            "backward_invoke": backward_invoke,
            "double_backward": double_backward,
            "same_as": same_as,
            "summary": summary,
            "aliases": None if aliases is None else _aliases(aliases),
            "out": out,
        }
        changes |= {key: value for key, value in others.items() if value is not None}
        draft = replace(
            draft,
            name=name or draft.name,
            cases=draft.cases | _cases(cases or {}),
            **changes,
        )
        return authoring.save_spec(self.path, edited.spec_of(draft.with_placeholders()), gpu=gpu)

    @explaining_os_errors()
    def check(
        self,
        *,
        quick: bool = False,
        targets: Sequence[str] = (),
        seed: int = 0,
        timeout: float = 10.0,
        scale: float = 1.0,
        sanitize: bool = False,
        huge: bool = False,
        cases: Sequence[Mapping[str, Any]] | None = None,
        configs: PathArgument | None = None,
    ) -> "Report":
        """Build the op and check it. Its faults are in the report; any other raises `OpkitError`.

        `quick` runs the first dtype on one target, unoptimised. `targets` is by default all that
        the folder allows. `timeout` is in seconds, for one run of a kernel. `scale` multiplies the
        size of the large cases and the number of random ones. `sanitize` adds ASan and UBSan, or
        on a GPU compute-sanitizer. `huge` adds an input of more than 2^31 elements.
        `cases`, a list of dicts of arguments, runs those in place of the generated ones. So does
        `configs`, a file of PaddleAPITest's config lines.
        """
        from opkit.check.folder import check_folder
        from opkit.report.progress import progress_of
        from opkit.report.report import Report

        options = CheckOptions(
            quick=quick,
            targets=targets,
            seed=seed,
            timeout=timeout,
            scale=scale,
            sanitize=sanitize,
            huge=huge,
            cases=cases,
            configs=None if configs is None else given_path("configs", configs).absolute(),
        )
        with progress_of(self.path.name) as progress:
            return Report((check_folder(OpFolder.open(self.path), options, progress),))

    @explaining_os_errors()
    def benchmark(
        self,
        *,
        dtype: str | None = None,
        sizes: Sequence[int] = BENCHMARK_SIZES,
        cases: Sequence[Mapping[str, Any]] | None = None,
    ) -> "Benchmark":
        """Time the op on the CPU beside torch, NumPy and its `same_as`. No value is checked.

        `dtype` is by default the first. `sizes` count the elements of the largest input. `cases`,
        a list of dicts of arguments, times those in place of generated inputs.
        """
        from opkit.check.benchmark import benchmark_op
        from opkit.report.benchmark import Benchmark
        from opkit.report.progress import progress_of

        folder = OpFolder.open(self.path)
        with progress_of(self.path.name) as progress:
            return Benchmark(
                benchmark_op(folder, dtype=dtype, sizes=sizes, cases=cases, progress=progress)
            )

    @explaining_os_errors()
    def export(
        self,
        to: PathArgument | None = None,
        *,
        docs: PathArgument | None = None,
        community: PathArgument | None = None,
        unittest: PathArgument | None = None,
        verify: bool = True,
        dry_run: bool = False,
        module: str | None = None,
    ) -> "Patch":
        """Write the op's pull request into the Paddle checkout `to`, and verify it.

        `docs` and `community` are checkouts of those repositories, for the Chinese page and the
        RFC. `unittest` is a file for one plain test that needs no opkit. A failed verification is
        in the result, and the files are still written. With `dry_run`, none is.

        For a custom op, `to` is any folder. It gets the sources, a setup.py and a test. That test,
        and the one in `unittest`, import the op from `module`.
        """
        from opkit.report.progress import progress_of
        from opkit.upstream.export.destinations import Destinations
        from opkit.upstream.export.exporter import plan_export

        given = {"paddle": to, "docs": docs, "community": community, "unittest": unittest}
        places = {name: given_path(name, each) for name, each in given.items() if each is not None}
        folder, destinations = OpFolder.open(self.path), Destinations(**places, module=module)
        with progress_of(self.path.name) as progress:
            proposal = plan_export(folder, destinations, verify=verify, progress=progress)
            progress(Message("verifying"))
            return proposal.carry_out(dry_run=dry_run)

    @explaining_os_errors()
    def build(self) -> Path:
        """Compile without checking, and give the path of compile_commands.json for an editor."""
        built = _built(_opened(self.path))
        if built is None:
            raise OpkitError(
                Message("{path} has no kernels to build. Check it instead.", path=self.path)
            )
        return built.compile_commands

    @explaining_os_errors()
    def load(self, *, inplace: bool = False) -> Callable[..., Any]:
        """Return the op as a Paddle function with autograd, built optimised from its newest source.

        It takes CPU tensors, and runs in this process: a kernel that crashes takes the process,
        or the notebook's kernel, with it. Check the op first. With `inplace`, it is the variant
        that writes over its inputs. It uses this process's Paddle, whatever OPKIT_PYTHON says.
        """
        from opkit.run.host.loading import load_here

        op = _opened(self.path)
        if op.spec.is_custom and op.is_for_gpu_alone:
            raise OpkitError(
                Message("{op} has no code for the CPU, so it cannot be loaded.", op=op.spec.name)
            )
        return load_here(op, _built(op, is_for_this_process=True), in_place=inplace)


def _write_inferred(
    folder: Path, draft: Draft, from_torch: str, *, gpu: bool, has_dtypes: bool
) -> None:
    """Write an op whose arguments are to be worked out. What the draft has chosen then stands."""
    from opkit.infer.named import write_folder
    from opkit.infer.torch_functions import draft_from_torch

    usual = Draft(name=default_name(folder.name, draft.builtin), args="", builtin=draft.builtin)
    chosen = {key: value for key, value in vars(draft).items() if value != vars(usual)[key]}
    if has_dtypes:
        chosen["dtypes"] = draft.dtypes
    if from_torch and not draft.builtin:
        filled = draft_from_torch(from_torch, draft.name)
        chosen["cases"] = filled.draft.cases | draft.cases
        draft = replace(filled.draft, **chosen)
        authoring.save_spec(folder, draft.to_spec(), gpu=gpu, reference=filled.reference)
    elif draft.builtin and not (from_torch or gpu or chosen.keys() - {"name", "dtypes", "cases"}):
        write_folder(draft.builtin, folder)
        try:
            if chosen:
                Op(folder).edit(**chosen)
        except OpkitError:
            write_together({folder / SPEC: None, folder / REFERENCE: None})  # Both are new.
            raise
    else:
        raise OpkitError(
            Message(
                "Give the op's arguments with `args` or --args, as in '(Tensor x)'. They are "
                "worked out only from a function of torch's, or for a built-in of which nothing "
                "but the name, dtypes and cases is given."
            )
        )


def _opened(path: Path) -> OpUnderTest:
    folder = OpFolder.open(path)
    return OpUnderTest(folder.spec, folder.implementation())


def _built(op: OpUnderTest, *, is_for_this_process: bool = False) -> "Build | None":
    """Build the op for the CPU if that has code of it, or return None if it has no C++."""
    from opkit.build.builder import build
    from opkit.build.emulator import Emulator
    from opkit.build.interpreter import own_interpreter
    from opkit.build.paddle_install import find_paddle_install
    from opkit.build.phi_toolchain import Profile
    from opkit.report.progress import progress_of

    if not op.spec.compiled_entries:
        return None
    with progress_of(op.sources.location.name) as progress:
        progress(Message("building"))
        if is_for_this_process:
            own = find_paddle_install(own_interpreter())
            return build(op.spec, op.sources, own, Profile.FULL, extras=["bridge"])
        paddle = find_paddle_install()
        if op.spec.is_custom and op.is_for_gpu_alone:
            return build(op.spec, op.sources, paddle, Profile.QUICK, kind=Emulator)
        return build(op.spec, op.sources, paddle, Profile.QUICK)


def _names(given: Sequence[str]) -> tuple[str, ...]:
    """Return a list of names, which may have been given as one text with commas or spaces."""
    return tuple(given.replace(",", " ").split() if isinstance(given, str) else given)


def _aliases(given: TorchNames) -> dict[str, tuple[str, ...]]:
    if not isinstance(given, Mapping) or not all(isinstance(v, Sequence) for v in given.values()):
        raise OpkitError(
            Message('aliases must be like {{"x": ["input"]}}, not {given!r}.', given=given)
        )
    return {name: _names(others) for name, others in given.items()}


def _cases(cases: Cases) -> dict[str, dict[str, Any]]:
    if not isinstance(cases, Mapping) or not all(isinstance(v, Mapping) for v in cases.values()):
        raise OpkitError(
            Message('cases must be like {{"x": {{"range": [0, 1]}}}}, not {cases!r}.', cases=cases)
        )
    return {name: dict(domain) for name, domain in cases.items()}
