"""The command line. Exit status 1 blames the op, and 2 the request or the machine."""

import sys
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from tqdm import tqdm

from opkit import doctor as diagnosis
from opkit import lab as notebooks
from opkit.check.checker import check_op
from opkit.check.plan import Options
from opkit.errors import BuildError, OpkitError
from opkit.files import write_if_changed
from opkit.op import Op
from opkit.report import text
from opkit.report.report import Report
from opkit.spec.document import parse_value
from opkit.spec.folder import OpFolder

_OP_AT_FAULT, _REQUEST_AT_FAULT, _INTERRUPTED = 1, 2, 130

_PATH = click.Path(path_type=Path)
_FILE = click.Path(path_type=Path, dir_okay=False)


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except OpkitError as error:
            click.echo(f"error: {error}", err=True)
            sys.exit(_REQUEST_AT_FAULT)
        except BuildError as error:
            click.echo(str(error), err=True)
            sys.exit(_OP_AT_FAULT)
        except KeyboardInterrupt:
            sys.exit(_INTERRUPTED)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="paddle-opkit")
def main() -> None:
    """Write a PaddlePaddle operator and check it, with no build of Paddle."""


def _read_cases(context: click.Context, option: click.Parameter, value: str | None) -> Any:
    return value and parse_value(value, "--cases")


_cases_option = click.option(
    "--cases", callback=_read_cases, help="Valid inputs, as YAML: '{x: {range: [0, 1]}}'."
)


def _signature_options(command: Callable[..., None]) -> Callable[..., None]:
    """What `new` and `edit` both take. One that is left out is None."""
    for option in (
        click.option("--double-backward/--no-double-backward", default=None, help="Second order."),
        click.option("--backward-invoke", help="The gradient as a call: 'flip(out_grad, axis)'."),
        click.option("--view", help="Outputs that share an input's memory: '(x -> out)'."),
        click.option("--inplace", help="What the in-place variant writes over: '(x -> out)'."),
        click.option("--intermediate", help="The outputs that are kept for backward alone."),
        click.option("--optional", help="The tensors that may be absent."),
    ):
        command = option(command)
    return command


@main.command()
@click.argument("path", metavar="DIR", type=_PATH)
@click.option("--args", required=True, help="As in ops.yaml: '(Tensor x, float a = 1.0)'.")
@click.option("--output", default="Tensor(out)", show_default=True, help="As in ops.yaml.")
@click.option("--name", help="The op's name.  [default: the folder's]")
@click.option("--dtypes", default="float32,float64", show_default=True)
@click.option("--backward/--no-backward", default=True, help="Whether it has a gradient.")
@click.option("--gpu", is_flag=True, help="Write skeletons of GPU kernels too.")
@click.option("--builtin", metavar="API", help="Check this installed API, and write no kernels.")
@click.option("--invoke", help="The op as a call, with no kernel: 'scale(x, 2.0)'.")
@_signature_options
@_cases_option
def new(path: Path, **fields: Any) -> None:
    """Write an op folder with skeletons to fill in."""
    given = {name: value for name, value in fields.items() if value is not None}
    _list_files(Op.new(path, **given), path)
    click.echo(f"Fill them in, then run: opkit check {path} --quick")


def _list_files(op: Op, path: Path) -> None:
    for file in sorted(file for file in op.path.rglob("*") if file.is_file()):
        click.echo(path / file.relative_to(op.path))


@main.command()
@click.argument("name", metavar="OP")
@click.option("--from", "checkout", metavar="CHECKOUT", type=_PATH, required=True)
@click.option("--to", metavar="DIR", type=_PATH, required=True)
@click.option("--with", "helpers", multiple=True, help="A shared helper, such as funcs/pooling.cc.")
@click.option("--gpu/--no-gpu", default=True, help="Whether to take its GPU kernels.")
def adopt(name: str, to: Path, **fields: Any) -> None:
    """Make an op folder of an op in a Paddle checkout, and build it."""
    op = Op.adopt(name, to=to, **fields)
    _list_files(op, to)
    try:
        listed = ", ".join(op.from_wheel()) or "nothing but tensors and contexts"
    except (BuildError, OpkitError) as error:
        click.echo(f"The folder is written, but it does not build yet:\n{error}", err=True)
    else:
        click.echo(textwrap.fill(f"It builds. From the wheel it still takes: {listed}.", 100))
    click.echo(f"Write {to / 'reference.py'}, then run: opkit check {to}")


@main.command()
@click.argument("path", metavar="DIR", type=_PATH)
@click.option("--name")
@click.option("--args", help="As in ops.yaml.")
@click.option("--output", help="As in ops.yaml.")
@click.option("--dtypes", help="Separated by commas, as are the lists below.")
@click.option("--backward/--no-backward", default=None, help="Whether it has a gradient.")
@click.option("--gpu/--no-gpu", default=None, help="Whether it has GPU kernels.")
@click.option("--backward-needs", help="The inputs and outputs that the gradient kernel reads.")
@click.option("--no-gradient", help="The outputs that have no gradient.")
@_signature_options
@_cases_option
def edit(path: Path, **fields: Any) -> None:
    """Change an op as the form does. C++ signatures follow, and bodies stay."""
    click.echo(
        "\n".join(str(path / name) for name in Op(path).edit(**fields)) or "Nothing changed."
    )


@main.command()
@click.argument("path", metavar="DIR", type=_PATH)
def build(path: Path) -> None:
    """Compile an op, and print the path of its compile_commands.json."""
    click.echo(Op(path).build())


@main.command()
@click.argument("paths", metavar="DIR...", type=_PATH, nargs=-1, required=True)
@click.option("--quick", is_flag=True, help="The first dtype on one target, unoptimised.")
@click.option(
    "--target",
    "targets",
    multiple=True,
    help="cpu, paddle, emulated or cuda.  [default: all possible]",
)
@click.option("--seed", default=0, show_default=True)
@click.option("--timeout", default=10.0, show_default=True, help="Seconds for one run of a kernel.")
@click.option("--scale", default=1.0, help="Multiplies the large sizes and the random cases.")
@click.option("--sanitize", is_flag=True, help="With ASan and UBSan, or compute-sanitizer.")
@click.option("--huge", is_flag=True, help="Also try an input of more than 2^31 elements.")
@click.option("--configs", type=_FILE, help="Run the op's lines of this PaddleAPITest file.")
@click.option("--json", type=_FILE, help="Write the report here as JSON.")
@click.option("--junit", type=_FILE, help="Write the report here as JUnit XML.")
@click.option("--html", type=_FILE, help="Write the report here as a web page.")
def check(
    paths: tuple[Path, ...], json: Path | None, junit: Path | None, html: Path | None, **fields: Any
) -> None:
    """Build ops and check them against their references."""
    options, checked, errors = Options(**fields), [], []
    with tqdm(paths, unit="op", leave=False, disable=None) as bar:
        for path in bar:
            bar.set_description(path.name)
            try:
                checked.append(check_op(OpFolder.open(path), options, bar.set_postfix_str))
                bar.write(text.render(checked[-1]) + "\n", file=sys.stdout)
                for reason in checked[-1].errors:
                    bar.write(f"error: {reason}", file=sys.stderr)
            except OpkitError as error:
                errors.append(str(error))
                bar.write(f"error: {error}", file=sys.stderr)
    report = Report(tuple(checked), tuple(errors))
    if len(paths) > 1:
        failed = [op.op for op in checked if not op.passed]
        click.echo(
            f"{len(checked) - len(failed)} of {len(paths)} ops passed"
            + (f"; failed: {', '.join(failed)}" if failed else "")
            + (f"; {len(errors)} could not be checked" if errors else "")
        )
    for file, render in ((json, report.to_json), (junit, report.to_junit), (html, report.to_html)):
        if file:
            write_if_changed(file, render())
    if errors or any(op.errors for op in checked):
        sys.exit(_REQUEST_AT_FAULT)
    sys.exit(0 if report.passed else _OP_AT_FAULT)


@main.command()
def doctor() -> None:
    """Report on the compiler, Paddle and the rest of the toolchain."""
    faults = 0
    for item in diagnosis.examine():
        faults += item.state == "FAULT"
        detail = textwrap.indent(item.detail, " " * 18).lstrip()
        click.echo(f"{item.state:<6}{item.name:<12}{detail}")
    sys.exit(_REQUEST_AT_FAULT if faults else 0)


@main.command()
def demo() -> None:
    """Run the main notebook headless, and print its verdict."""
    click.echo(f"Running {notebooks.MAIN_NOTEBOOK}. The first run also precompiles headers.")
    result = notebooks.run_demo()
    click.echo(f"\n{result.report}\n\nThe notebook with its outputs: {result.notebook}")
    if result.error:
        click.echo(f"{result.error}\nThe demo FAILED.", err=True)
        sys.exit(_OP_AT_FAULT if result.is_op_at_fault else _REQUEST_AT_FAULT)
    click.echo("The demo PASSED. To work through it yourself: opkit lab")


@main.command(context_settings={"ignore_unknown_options": True})
@click.option("--dir", "directory", type=_PATH, default="opkit-lab", show_default=True)
@click.argument("jupyter_arguments", nargs=-1, type=click.UNPROCESSED)
def lab(directory: Path, jupyter_arguments: tuple[str, ...]) -> None:
    """Copy the notebooks to a folder, keeping any that are there, and open JupyterLab on it."""
    notebooks.open_lab(directory, jupyter_arguments)
