"""CMake options: those asked for, those of a new build folder, and which of them are changes."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from opkit.base.errors import OpkitError
from opkit.base.messages import Message
from opkit.upstream.rebuild.environment import PythonEnvironment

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
class CMakeOption:
    name: str
    value: str
    type: str = ""
    """The CMake type with its colon, as ":BOOL", if one was given."""

    @property
    def argument(self) -> str:
        return f"-D{self.name}{self.type}={self.value}"

    def is_in(self, cache: Mapping[str, str]) -> bool:
        return self.name in cache and _plain(cache[self.name]) == _plain(self.value)


def is_on(value: str) -> bool:
    return _plain(value) == "ON"


def parse_options(given: Mapping[str, object], *, debug: bool | None) -> list[CMakeOption]:
    if not isinstance(given, Mapping):
        raise OpkitError(
            Message("options is {given!r}. Give a dict, as {{'WITH_GPU': True}}.", given=given)
        )
    options = [_parse(key, value) for key, value in given.items()]
    if debug is not None:
        options.append(CMakeOption("CMAKE_BUILD_TYPE", "Debug" if debug else "Release"))
    values: dict[str, str] = {}
    for option in options:
        values.setdefault(option.name, option.value)
        if not option.is_in(values):
            raise OpkitError(
                Message(
                    "{option} is given as {first} and as {second}. Keep one.",
                    option=option.name,
                    first=values[option.name],
                    second=option.value,
                )
            )
    return list({option.name: option for option in options}.values())


def with_defaults(
    asked: list[CMakeOption], environment: PythonEnvironment | None
) -> list[CMakeOption]:
    """Return the options for a build folder that has never been configured."""
    values = dict(_FRESH)
    if environment:
        values |= {"PY_VERSION": environment.version, "PYTHON_EXECUTABLE": str(environment.python)}
    names = {option.name for option in asked}
    return [*(CMakeOption(*item) for item in values.items() if item[0] not in names), *asked]


def _parse(key: object, value: object) -> CMakeOption:
    match = re.fullmatch(r"(\w[\w.+-]*)(:[A-Z]+)?", str(key))
    if not match:
        raise OpkitError(
            Message("{key!r} is no name of a CMake option. Write it as WITH_GPU is.", key=key)
        )
    # A float is refused because PY_VERSION 3.10 would arrive as 3.1.
    if value is None or isinstance(value, float | list | tuple | dict) or "\n" in str(value):
        raise OpkitError(
            Message(
                "The option {key} is {value!r}. Give one line of text, True or False.",
                key=key,
                value=value,
            )
        )
    text = ("ON" if value else "OFF") if isinstance(value, bool) else str(value)
    return CMakeOption(match[1], text, match[2] or "")


def _plain(value: str) -> str:
    return _TRUTHS.get(value.upper(), value)
