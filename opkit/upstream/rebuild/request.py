"""What was asked for, checked once before anything is planned."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from opkit.base.errors import OpkitError
from opkit.base.files import given_path
from opkit.base.messages import Message
from opkit.upstream.rebuild.environment import PythonEnvironment
from opkit.upstream.rebuild.folder import BuildFolder
from opkit.upstream.rebuild.op_tests import named_test
from opkit.upstream.rebuild.options import CMakeOption, parse_options, with_defaults


@dataclass(frozen=True)
class RebuildRequest:
    folder: BuildFolder
    environment: PythonEnvironment | None
    options: Sequence[CMakeOption]
    """The options that were given. A new build folder also gets the defaults."""
    jobs: int | None
    tests: Sequence[str]
    """The files of the tests that were named."""
    reconfigure: bool

    @classmethod
    def check(
        cls,
        checkout: str | Path,
        *,
        env: str | Path | None,
        build_dir: str | Path | None,
        options: Mapping[str, object],
        debug: bool | None,
        jobs: int | None,
        test: str | Sequence[str],
        reconfigure: bool,
    ) -> "RebuildRequest":
        if jobs is not None and (not isinstance(jobs, int) or jobs < 1):
            raise OpkitError(
                Message("jobs is {jobs!r}. Give a whole number, 1 or more.", jobs=jobs)
            )
        build = None if build_dir is None else given_path("build_dir", build_dir)
        folder = BuildFolder.open(given_path("checkout", checkout), build)
        environment = None if env is None else PythonEnvironment.open(given_path("env", env))
        chosen = parse_options(options, debug=debug)
        if not folder.cache:
            chosen = with_defaults(chosen, environment)
        ops = test if isinstance(test, list | tuple) else [test]
        tests = [named_test(folder.root, str(op)) for op in ops]
        return cls(folder, environment, chosen, jobs, tests, reconfigure)

    def setting(self, name: str) -> str:
        """Return the value that a CMake option will have."""
        asked = (option.value for option in self.options if option.name == name)
        return next(asked, self.folder.cache.get(name, ""))

    @property
    def build_python(self) -> str | None:
        return self.setting("PYTHON_EXECUTABLE") or self.folder.find_python()
