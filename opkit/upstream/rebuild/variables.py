"""The environment variables of each step, which keep its installs and imports where they belong."""

import os
from pathlib import Path

from opkit.build.compiler import tool_environment
from opkit.upstream.rebuild.environment import without_redirection
from opkit.upstream.rebuild.request import RebuildRequest
from opkit.upstream.rebuild.result import StepName

_PIP_DESTINATIONS = ("PIP_TARGET", "PIP_PREFIX", "PIP_ROOT", "PIP_USER", "PIP_PYTHON")


def variables_for(step: StepName, request: RebuildRequest) -> dict[str, str]:
    if step == "install":
        return without_redirection()
    return _for_tests(request) if step == "test" else _for_building(request)


def _for_building(request: RebuildRequest) -> dict[str, str]:
    environment, python = request.environment, request.build_python
    variables = {
        name: value for name, value in tool_environment().items() if name not in _PIP_DESTINATIONS
    }
    if not (environment and python and environment.owns(python)):
        # Paddle's CMake runs `pip install -U` with the build's Python, which was not named.
        variables |= {"PIP_DRY_RUN": "1", "PIP_NO_INDEX": "1"}
    # Paddle's commands call `cmake` by that name alone.
    tools = filter(None, (request.folder.find_cmake(), request.folder.find_ninja()))
    folders = [*_search_path(request), *(str(Path(tool).parent) for tool in tools)]
    return {**variables, "PATH": os.pathsep.join(folders)}


def _for_tests(request: RebuildRequest) -> dict[str, str]:
    folder = request.folder
    # With nothing installed, Paddle is imported from the build folder, as ctest does it.
    imports = [] if request.environment else [folder.path / "python"]
    return {
        **without_redirection(),
        "PATH": os.pathsep.join(_search_path(request)),
        "PYTHONPATH": os.pathsep.join(map(str, [*imports, folder.root / "test"])),
        "PYTHONNOUSERSITE": "1" if request.environment else os.environ.get("PYTHONNOUSERSITE", ""),
        "PYTHONDONTWRITEBYTECODE": "1",
    }


def _search_path(request: RebuildRequest) -> list[str]:
    """Return the folders of PATH as they would be with the environment activated."""
    first = [str(request.environment.python.parent)] if request.environment else []
    return [*first, *os.get_exec_path()]
