"""Making an op folder of a custom op in any project. Its sources are copied as they are."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from opkit.base.errors import OpkitError
from opkit.base.files import read_bytes
from opkit.base.messages import Message, message_of
from opkit.base.writing import write_together
from opkit.build.paddle_install import PaddleInstall
from opkit.emit.sources import skeletons
from opkit.source.cpp import functions_named
from opkit.source.custom_ops import CustomRegistration, is_input, registrations_of
from opkit.spec.custom import entries_of
from opkit.spec.document import print_spec
from opkit.spec.draft import placeholder_choices
from opkit.spec.folder import KERNELS, REFERENCE
from opkit.spec.grammar import parse_args
from opkit.spec.op_spec import FORMAT, OpSpec
from opkit.spec.problems import SpecError
from opkit.spec.sources import SPEC
from opkit.upstream import checkout
from opkit.upstream.custom_usage import Usage
from opkit.upstream.project import Project, TakenFiles


def project_with(name: str, place: Path) -> Project | None:
    """Return the project in which to look for a custom op, or None for a checkout of Paddle."""
    if (place / checkout.KERNELS).is_dir():
        # Paddle's tests have custom ops too. They count only if it has no op of this name.
        tests = place / "test"
        is_custom = tests.is_dir() and not checkout.Checkout.open(place).find_entry(name)
        return Project(tests) if is_custom and name in Project(tests).registering_files else None
    return Project(place)


def adopt_custom(
    name: str,
    project: Project,
    folder: Path,
    paddle: PaddleInstall,
    *,
    helpers: Sequence[str],
    gpu: bool,
) -> None:
    """Write the folder. `helpers` are further files to take. On an error, nothing is written."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise OpkitError(
            Message("{folder} is there already, and is not empty. Choose another.", folder=folder)
        )
    taken = TakenFiles(project, name, paddle, helpers=helpers, gpu=gpu)
    files = {f"{KERNELS}/{path.relative_to(taken.root).as_posix()}": path for path in taken.paths}
    texts = {file: project.text(path) for file, path in files.items()}
    found = registrations_of(texts, name)
    place = f"{files[found[0][0]]}:{found[0][1].line}"
    try:
        spec = _spec_of(name, texts, found, taken)
    except (ValueError, SpecError) as error:
        raise OpkitError(
            Message(
                "{place}: the registration of {op} cannot be used: {problem}",
                place=place,
                op=name,
                problem=message_of(error),
            )
        ) from None
    contents: dict[Path, str | bytes] = {folder / k: read_bytes(path) for k, path in files.items()}
    contents |= {folder / REFERENCE: skeletons(spec)[REFERENCE], folder / SPEC: print_spec(spec)}
    write_together(contents)


def _spec_of(
    name: str,
    texts: Mapping[str, str],
    found: list[tuple[str, CustomRegistration]],
    taken: TakenFiles,
) -> OpSpec:
    if [each.order for _, each in found] != list(range(len(found))):
        raise ValueError(Message("it is registered twice, or a gradient lacks the op before it"))
    signatures = [signature for _, each in found if (signature := each.signature)]
    if len(signatures) < len(found):
        raise ValueError(Message("a name in it is not a string in quotes"))
    file, forward = found[0]
    usage = Usage(texts, name)
    count = len(signatures[0].inputs)
    names = _parameter_names(texts, forward.function(), count)
    entries = entries_of(name, signatures, names)
    args = parse_args(entries["forward"]["args"])
    inputs = [arg.name for arg in args[:count]]
    dtypes, fixed = usage.dtypes(inputs)
    cases: dict[str, Any] = {each: {"dtype": dtype} for each, dtype in fixed.items()}
    cases |= {each: {"choices": choices} for each, choices in placeholder_choices(args).items()}
    is_for_gpu = taken.uses_cuda or any(each.endswith(".cu") for each in texts)
    setup = {
        "gpu_only": is_for_gpu and not file.endswith(".cu") and not usage.has_cpu_code,
        "on_host": ", ".join(usage.inputs_on_host(inputs) if is_for_gpu else ()),
        "defines": taken.defines,
        "absent_headers": taken.absent_headers,
    }
    setup = {key: value for key, value in setup.items() if value}
    return OpSpec.parse(
        {"format": FORMAT, **entries, "dtypes": dtypes, "cases": cases, "setup": setup}
    )


def _parameter_names(texts: Mapping[str, str], function: str, input_count: int) -> list[str]:
    """Return the names of the inputs and then of the attributes, which C++ may have in any mix."""
    found = [each for text in texts.values() for each in functions_named(text, [function])]
    if not found:
        return []
    parameters = max(found, key=lambda each: each.body_span is not None).parameters
    given = [each for each in parameters if "*" not in each.type]
    inputs = [each.name for each in given if is_input(each.type)]
    attributes = [each.name for each in given if not is_input(each.type)]
    return [*(inputs + [""] * input_count)[:input_count], *attributes]
