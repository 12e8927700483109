"""The command that rebuilds a Paddle checkout."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from opkit.base.errors import OpkitError
from opkit.base.messages import Message
from opkit.cli.conventions import OP_AT_FAULT, PATH, dry_run_option
from opkit.upstream.rebuild import rebuilder

_SWITCHES = {
    "gpu": "WITH_GPU",
    "distribute": "WITH_DISTRIBUTE",
    "cinn": "WITH_CINN",
    "testing": "WITH_TESTING",
    "unity-build": "WITH_UNITY_BUILD",
    "tensorrt": "WITH_TENSORRT",
    "rocm": "WITH_ROCM",
    "xpu": "WITH_XPU",
    "compile-commands": "CMAKE_EXPORT_COMPILE_COMMANDS",
}


def _switches(command: Callable[..., None]) -> Callable[..., None]:
    for flag, name in reversed(_SWITCHES.items()):
        option = click.option(f"--{flag}/--no-{flag}", name.lower(), default=None, help=f"{name}.")
        command = option(command)
    return command


@click.command()
@click.argument("checkout", type=PATH)
@click.option(
    "--env",
    metavar="VENV_OR_PYTHON",
    help="Install the wheel here.  [default: install nothing]",
)
@click.option("--build-dir", metavar="PATH", help="[default: CHECKOUT/build]")
@click.option("--jobs", "-j", type=int, help="[default: what the cores and free memory allow]")
@click.option(
    "--test", metavar="OP", multiple=True, help="[default: the tests that the changes point to]"
)
@click.option("--debug/--release", default=None, help="CMAKE_BUILD_TYPE.")
@_switches
@click.option("--cuda-arch", metavar="NAME", help="CUDA_ARCH_NAME, as Auto or Ampere.")
@click.option("-D", "defines", multiple=True, metavar="NAME=VALUE", help="Any CMake option.")
@click.option("--reconfigure", is_flag=True, help="Run CMake whatever has changed.")
@dry_run_option
def rebuild(checkout: Path, cuda_arch: str | None, defines: tuple[str, ...], **rest: Any) -> None:
    """Run the least build that a Paddle checkout's changes need.

    CMake options that are not given keep the values that the build folder has.
    """
    flagged = {name: rest.pop(name.lower()) for name in _SWITCHES.values()}
    flagged["CUDA_ARCH_NAME"] = cuda_arch
    options = {name: value for name, value in flagged.items() if value is not None}
    for define in defines:
        name, equals, value = define.partition("=")
        if not equals:
            raise OpkitError(
                Message("-D {define} has no `=`. Write it as -D NAME=VALUE.", define=define)
            )
        if flagged.get(name) is not None:
            raise OpkitError(Message("{name} is given by its flag and by -D. Keep one.", name=name))
        options[name] = value
    result = rebuilder.rebuild(checkout, options=options, **rest)
    click.echo(result if result.dry_run else result.conclusion)
    sys.exit(0 if result.passed else OP_AT_FAULT)
