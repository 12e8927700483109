"""The command that rebuilds a Paddle checkout."""

import sys
from pathlib import Path
from typing import Any

import click

from opkit.cli.conventions import OP_AT_FAULT, PATH, dry_run_option
from opkit.errors import OpkitError
from opkit.upstream.rebuild import rebuilder


@click.command()
@click.argument("checkout", type=PATH)
@click.option("--env", type=PATH, help="The virtual environment or Python to install into.")
@click.option("--build-dir", type=PATH, help="By default, CHECKOUT/build.")
@click.option("--jobs", type=click.IntRange(min=1), help="By default, what free memory allows.")
@click.option("--test", metavar="OP", help="By default, the tests that the changes point to.")
@click.option("--debug/--release", default=None, help="The build type.")
@click.option("--cuda-arch", help="CUDA_ARCH_NAME.")
@click.option("-D", "defines", multiple=True, metavar="NAME=VALUE", help="A CMake option.")
@dry_run_option
def rebuild(
    checkout: Path, debug: bool | None, cuda_arch: str | None, defines: tuple[str, ...], **rest: Any
) -> None:
    """Run the least build that a Paddle checkout's changes need."""
    options = {}
    for define in defines:
        name, equals, value = define.partition("=")
        if not (name and equals):
            raise OpkitError(f"-D {define} is incomplete. Write it as -D NAME=VALUE.")
        options[name] = value
    if debug is not None:
        options["CMAKE_BUILD_TYPE"] = "Debug" if debug else "Release"
    if cuda_arch:
        options["CUDA_ARCH_NAME"] = cuda_arch
    result = rebuilder.rebuild(checkout, options=options, **rest)
    click.echo(result)
    sys.exit(0 if result.passed else OP_AT_FAULT)
