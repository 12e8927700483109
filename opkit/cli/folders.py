"""The commands that make and change op folders."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from opkit.base.columns import paragraph
from opkit.base.errors import BuildError, OpkitError
from opkit.base.messages import Message, lines, listed, message_of, translate
from opkit.cli.conventions import PATH
from opkit.op import Op
from opkit.run.loadable import OpUnderTest
from opkit.spec.document import parse_value
from opkit.spec.folder import REFERENCE, OpFolder
from opkit.spec.sources import SPEC


def _read_yaml(context: click.Context, option: click.Parameter, value: str | None) -> Any:
    return value and parse_value(value, option.opts[0])


_cases_option = click.option(
    "--cases", callback=_read_yaml, help="Valid inputs, as YAML: '{x: {range: [0, 1]}}'."
)


def _signature_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options that `new` and `edit` both take. One that is left out is None."""
    for option in (
        click.option("--summary", help="What it does, in a line, for the docstring."),
        click.option("--out/--no-out", default=None, help="Whether the API takes `out`."),
        click.option("--aliases", callback=_read_yaml, help="PyTorch's names: '{x: [input]}'."),
        click.option("--double-backward/--no-double-backward", default=None, help="Second order."),
        click.option("--backward-invoke", help="The gradient as a call: 'flip(out_grad, axis)'."),
        click.option("--view", help="Outputs that share an input's memory: '(x -> out)'."),
        click.option("--inplace", help="What the in-place variant writes over: '(x -> out)'."),
        click.option("--intermediate", help="The outputs that are kept for backward alone."),
        click.option("--optional", help="The tensors that may be absent."),
        click.option("--no-gradient", help="The outputs that have no gradient."),
        click.option("--backward-needs", help="The tensors that the gradient kernel reads."),
        click.option("--same-as", metavar="API", help="A built-in to compare with too."),
    ):
        command = option(command)
    return command


@click.command()
@click.argument("path", metavar="DIR", type=PATH)
@click.option("--args", help="As in ops.yaml: '(Tensor x, float a = 1.0)'.")
@click.option("--output", default="Tensor(out)", show_default=True, help="As in ops.yaml.")
@click.option("--name", help="The op's name.  [default: the folder's]")
@click.option("--dtypes", help="Separated by commas.  [default: float32,float64]")
@click.option("--backward/--no-backward", default=True, help="Whether it has a gradient.")
@click.option("--gpu", is_flag=True, help="Write skeletons of GPU kernels too.")
@click.option("--custom", is_flag=True, help="A custom op, for PD_BUILD_OP. With --gpu, a .cu.")
@click.option("--builtin", metavar="API", help="Check this installed API. It needs no --args.")
@click.option("--from-torch", metavar="FUNCTION", help="Take arguments and reference from this.")
@click.option("--invoke", help="The op as a call, with no kernel: 'scale(x, 2.0)'.")
@_signature_options
@_cases_option
def new(path: Path, **fields: Any) -> None:
    """Write an op folder with skeletons to fill in."""
    given = {name: value for name, value in fields.items() if value is not None}
    _list_files(Op.new(path, **given), path)
    if "args" in given or "from_torch" in given:
        next_step = Message("Fill them in, then run: opkit check {path} --quick", path=path)
    else:
        next_step = Message("They are ready. Run: opkit check {path}", path=path)
    click.echo(translate(next_step))


def _list_files(op: Op, path: Path) -> None:
    for file in sorted(file for file in op.path.rglob("*") if file.is_file()):
        click.echo(path / file.relative_to(op.path))


@click.command()
@click.argument("name", metavar="OP")
@click.option("--from", "checkout", metavar="DIR_OR_FILE", type=PATH, required=True)
@click.option("--to", metavar="DIR", type=PATH, required=True)
@click.option("--with", "helpers", multiple=True, help="A further helper, as in funcs/im2col.cc.")
@click.option("--gpu/--no-gpu", default=True, help="Whether to take its GPU kernels.")
def adopt(name: str, to: Path, **fields: Any) -> None:
    """Make an op folder of an op in a Paddle checkout, or of a custom op, and build it."""
    op = Op.adopt(name, to=to, **fields)
    folder = OpFolder.open(op.path)
    adopted = OpUnderTest(folder.spec, folder.implementation())
    _list_files(op, to)
    _show_items(Message("The op is computed by these, at the lines in brackets:"), op.own_code())
    _show_items(Message("These parts are not built or not checked:"), _parts_left_out(adopted))
    try:
        borrowed = op.from_wheel()
    except (BuildError, OpkitError) as error:
        failure = Message("The folder is written, but it does not build yet:")
        click.echo(translate(lines(failure, message_of(error))), err=True)
    else:
        if folder.spec.is_custom:
            target = "emulated" if adopted.is_for_gpu_alone else "paddle"
            success = Message("It builds for the target {target}.", target=target)
        elif adopted.is_for_gpu_alone:
            success = Message("Its InferMeta builds.")
        elif borrowed:
            success = Message(
                "It builds. From the wheel it still takes: {names}.", names=listed(borrowed)
            )
        else:
            success = Message(
                "It builds. From the wheel it still takes: nothing but tensors and contexts."
            )
        click.echo(paragraph(translate(success)))
    if folder.spec.is_custom:
        next_step = Message(
            "The dtypes and `setup` in {spec} are guesses from the source. Read them, say under "
            "`cases` which inputs are valid, and write {file}. Then run: opkit check {path}",
            spec=to / SPEC,
            file=to / REFERENCE,
            path=to,
        )
    elif (op.path / REFERENCE).exists():
        next_step = Message(
            "{file} and the valid inputs in op.yaml were worked out beside torch. Read them, "
            "then run: opkit check {path}",
            file=to / REFERENCE,
            path=to,
        )
    else:
        next_step = Message(
            "Write {file}, then run: opkit check {path}", file=to / REFERENCE, path=to
        )
    click.echo(translate(next_step))


def _show_items(heading: Message, items: list[str]) -> None:
    if items:
        click.echo(translate(heading))
    for item in items:
        first, *rest = translate(item).split("\n")
        click.echo(paragraph(first, "  ", " " * 6))
        for line in rest:
            click.echo(f"      {line}")


def _parts_left_out(op: OpUnderTest) -> list[str]:
    """The GPU's kernels are built now only if there are no others. A check builds them anyway."""
    from opkit.build.builder import build
    from opkit.build.emulator import Emulator
    from opkit.build.paddle_install import find_paddle_install
    from opkit.build.phi_toolchain import Profile
    from opkit.build.provenance import parts_left_out

    parts: list[str] = [*parts_left_out(op.spec, op.sources)]
    if op.is_for_gpu_alone and op.sources.has_gpu_kernels and not op.spec.is_custom:
        try:
            build(op.spec, op.sources, find_paddle_install(), Profile.QUICK, kind=Emulator)
        except (BuildError, OpkitError) as error:
            parts.append(Message("its GPU kernels, on emulated: {reason}", reason=error))
    return parts


@click.command()
@click.argument("path", metavar="DIR", type=PATH)
@click.option("--name")
@click.option("--args", help="As in ops.yaml.")
@click.option("--output", help="As in ops.yaml.")
@click.option("--dtypes", help="Separated by commas, as are the lists below.")
@click.option("--backward/--no-backward", default=None, help="Whether it has a gradient.")
@click.option("--gpu/--no-gpu", default=None, help="Whether it has GPU kernels.")
@_signature_options
@_cases_option
def edit(path: Path, **fields: Any) -> None:
    """Change an op as the form does. C++ signatures follow, and bodies stay."""
    changed = [path / name for name in Op(path).edit(**fields)]
    for file in changed:
        if file.exists():
            click.echo(file)
        else:
            removed = Message("Removed {file}, a skeleton that was never edited.", file=file)
            click.echo(translate(removed))
    if not changed:
        click.echo(translate(Message("Nothing changed.")))


@click.command()
@click.argument("path", metavar="DIR", type=PATH)
def build(path: Path) -> None:
    """Compile an op, and print the path of its compile_commands.json."""
    click.echo(Op(path).build())
