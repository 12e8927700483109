"""What was asked for, checked once at the door."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from opkit.base.errors import OpkitError
from opkit.base.files import given_path
from opkit.upstream.rebuild.environment import Environment
from opkit.upstream.rebuild.folder import BuildFolder
from opkit.upstream.rebuild.op_tests import named_test
from opkit.upstream.rebuild.options import Option, parse_options, with_defaults


@dataclass(frozen=True)
class Request:
    folder: BuildFolder
    environment: Environment | None
    options: Sequence[Option]
    """For a new build folder, with the defaults."""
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
    ) -> "Request":
        if jobs is not None and (not isinstance(jobs, int) or jobs < 1):
            raise OpkitError(f"jobs is {jobs!r}. Give a whole number, 1 or more.")
        build = None if build_dir is None else given_path("build_dir", build_dir)
        folder = BuildFolder.open(given_path("checkout", checkout), build)
        environment = None if env is None else Environment.open(given_path("env", env))
        chosen = parse_options(options, debug=debug)
        if not folder.cache:
            chosen = with_defaults(chosen, environment)
        ops = test if isinstance(test, list | tuple) else [test]
        tests = [named_test(folder.root, str(op)) for op in ops]
        return cls(folder, environment, chosen, jobs, tests, reconfigure)

    def setting(self, name: str) -> str:
        """A CMake option as it will be."""
        asked = (option.value for option in self.options if option.name == name)
        return next(asked, self.folder.cache.get(name, ""))

    @property
    def build_python(self) -> str | None:
        return self.setting("PYTHON_EXECUTABLE") or self.folder.find_python()
