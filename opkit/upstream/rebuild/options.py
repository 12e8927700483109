"""CMake options: those asked for, those of a new build folder, and which of them are changes."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from opkit.base.errors import OpkitError
from opkit.upstream.rebuild.environment import Environment

# Whether to build for a GPU is left to Paddle, which does if it finds CUDA.
_FRESH = {
    "CMAKE_BUILD_TYPE": "Release",
    "CMAKE_EXPORT_COMPILE_COMMANDS": "ON",
    "PADDLE_VERSION": "0.0.0",
    "CUDA_ARCH_NAME": "Auto",
    "WITH_TESTING": "OFF",
    "WITH_UNITY_BUILD": "OFF",
}
_TRUTHS = {
    **dict.fromkeys(("ON", "1", "TRUE", "YES", "Y"), "ON"),
    **dict.fromkeys(("OFF", "0", "FALSE", "NO", "N"), "OFF"),
}


@dataclass(frozen=True)
class Option:
    name: str
    value: str
    type: str = ""
    """With its colon."""

    @property
    def argument(self) -> str:
        return f"-D{self.name}{self.type}={self.value}"

    def is_in(self, cache: Mapping[str, str]) -> bool:
        return self.name in cache and _plain(cache[self.name]) == _plain(self.value)


def is_on(value: str) -> bool:
    return _plain(value) == "ON"


def parse_options(given: Mapping[str, object], *, debug: bool | None) -> list[Option]:
    if not isinstance(given, Mapping):
        raise OpkitError(f"options is {given!r}. Give a dict, as {{'WITH_GPU': True}}.")
    options = [_parse(key, value) for key, value in given.items()]
    if debug is not None:
        options.append(Option("CMAKE_BUILD_TYPE", "Debug" if debug else "Release"))
    values: dict[str, str] = {}
    for option in options:
        values.setdefault(option.name, option.value)
        if not option.is_in(values):
            raise OpkitError(
                f"{option.name} is given as {values[option.name]} and as {option.value}. Keep one."
            )
    return list({option.name: option for option in options}.values())


def with_defaults(asked: list[Option], environment: Environment | None) -> list[Option]:
    """For a build folder that has never been configured."""
    values = dict(_FRESH)
    if environment:
        values |= {"PY_VERSION": environment.version, "PYTHON_EXECUTABLE": str(environment.python)}
    names = {option.name for option in asked}
    return [*(Option(*item) for item in values.items() if item[0] not in names), *asked]


def _parse(key: object, value: object) -> Option:
    match = re.fullmatch(r"(\w[\w.+-]*)(:[A-Z]+)?", str(key))
    if not match:
        raise OpkitError(f"{key!r} is no name of a CMake option. Write it as WITH_GPU is.")
    # A float is refused because PY_VERSION 3.10 would arrive as 3.1.
    if value is None or isinstance(value, float | list | tuple | dict) or "\n" in str(value):
        raise OpkitError(f"The option {key} is {value!r}. Give one line of text, True or False.")
    text = ("ON" if value else "OFF") if isinstance(value, bool) else str(value)
    return Option(match[1], text, match[2] or "")


def _plain(value: str) -> str:
    return _TRUTHS.get(value.upper(), value)
