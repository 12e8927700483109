"""A worker's Paddle, made to look as if it had been built with the op. Then tests are run in it.

The exporter imports this to name its functions, so Paddle is imported only inside them.
"""

import contextlib
import functools
import importlib
import io
import linecache
import os
import re
import sys
import types
import unittest
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from opkit.base.errors import UnsupportedError
from opkit.base.files import in_scratch_folder
from opkit.base.messages import Message, joined
from opkit.base.results import Unavailable
from opkit.run.loadable import Binaries, OpUnderTest
from opkit.run.worker.sessions import Session
from opkit.run.worker.user_code import describe
from opkit.spec.implementation import PaddleFunction

_BEGUN = "in "
"""In a worker's log, this stands before the name of each test as it begins."""


@dataclass(frozen=True)
class PatchedPaddle:
    op: OpUnderTest
    binaries: Binaries | None
    api: str | None
    """The text of the Python API, if Paddle does not have it."""
    package: str
    """The package of Paddle's that is to have that API."""
    is_method: bool
    module: str = ""
    """The module that is to have a custom op."""

    def install(self, session: Session) -> None:
        import paddle

        from opkit.run.worker.function_loader import Loader

        spec = self.op.spec
        sys.dont_write_bytecode = True
        if self.module:
            self._install_module(Loader(self.op, self.binaries).of_entries()[spec.name])
        elif spec.defined_entries:
            loader = Loader(self.op, self.binaries, omits_frozen=True)
            vars(paddle._C_ops).update(loader.of_entries())
        defined = vars(_module_of(self.api, "api.py")) if self.api else {}
        for name in {spec.name, f"{spec.name}_"} & defined.keys():
            setattr(importlib.import_module(self.package), name, defined[name])
            if self.is_method:
                setattr(paddle.Tensor, name, defined[name])

    def _install_module(self, function: PaddleFunction) -> None:
        parts = self.module.split(".")
        for count in range(1, len(parts) + 1):
            name = ".".join(parts[:count])
            if name == self.module or name not in sys.modules:
                sys.modules[name] = types.ModuleType(name)
        for name in (self.op.spec.name, f"static_op_{self.op.spec.name}"):
            setattr(sys.modules[self.module], name, function)


@dataclass(frozen=True)
class TestProblem:
    """A test that failed or could not run."""

    test_class: str
    message: str
    """It names the test, and says what happened."""


@dataclass(frozen=True)
class TestRun:
    passed: int = 0
    failures: tuple[TestProblem, ...] = ()
    skips: tuple[TestProblem, ...] = ()


@dataclass(frozen=True)
class Exemption:
    """An op's name in a list of one of the modules in test/white_list."""

    module: str
    variable: str
    name: str


@dataclass(frozen=True)
class OpTestHome:
    """A checkout's folder of tests."""

    folder: Path
    exemptions: Sequence[Exemption]
    """Additions to its white lists that may not be written yet."""


def run_example(
    session: Session, patched: PatchedPaddle, statements: Sequence[str]
) -> list[str] | Unavailable:
    """Return what each statement printed."""
    patched.install(session)
    names: dict[str, Any] = {}
    printed = []
    for statement in statements:
        with contextlib.redirect_stdout(io.StringIO()) as stream:
            try:
                exec(statement, names)
            except Exception as error:  # noqa: BLE001 - what the op raises is the answer
                return Unavailable(
                    Message(
                        "`{statement}` raised {error}", statement=statement, error=describe(error)
                    )
                )
        printed.append(stream.getvalue())
    return printed


def open_op_test(session: Session, patched: PatchedPaddle, home: OpTestHome) -> Unavailable | None:
    """Import the checkout's op_test.py, or return why that cannot be done."""
    from opkit.upstream.export.tests.legacy_op import register_legacy_op

    register_legacy_op(patched.op.spec, session)
    sys.path[:0] = [str(home.folder), str(home.folder.parent)]
    sys.dont_write_bytecode = True
    try:
        importlib.import_module("op_test")
    except (ImportError, AttributeError, SyntaxError) as error:
        return Unavailable(describe(error))
    for item in home.exemptions:
        listed = importlib.import_module(f"white_list.{item.module}")
        getattr(listed, item.variable).append(item.name)
    return None


def run_tests(session: Session, patched: PatchedPaddle, text: str, name: str) -> TestRun:
    patched.install(session)
    with in_scratch_folder():
        try:
            suite = unittest.defaultTestLoader.loadTestsFromModule(_module_of(text, name))
        except Exception as error:  # noqa: BLE001 - whatever it is, the user is told
            message = Message("{file} does not import: {error}", file=name, error=describe(error))
            return TestRun(failures=(TestProblem("", message),))
        outcome = _Outcome()
        suite.run(outcome)
    return TestRun(outcome.passed, tuple(outcome.wrong), tuple(outcome.unsupported))


def last_test_begun(log: str) -> str | None:
    """Return the test that a worker was running when it died, from what it wrote to its log."""
    tests = re.findall(rf"^{_BEGUN}(Test.*)", log, re.MULTILINE)
    return tests[-1] if tests else None


class _Outcome(unittest.TestResult):
    def __init__(self) -> None:
        super().__init__()
        self.passed = 0
        self.wrong: list[TestProblem] = []
        self.unsupported: list[TestProblem] = []

    def startTest(self, test: unittest.TestCase) -> None:
        # If the process dies, the end of its log then names the test.
        os.write(2, f"{_BEGUN}{_name_of(test)}\n".encode())

    def addSuccess(self, test: unittest.TestCase) -> None:
        self.passed += 1

    def addError(self, test: unittest.TestCase, err: Any) -> None:
        lines = [line for line in describe(err[1]).splitlines() if line.strip()]
        listed = self.unsupported if isinstance(err[1], UnsupportedError) else self.wrong
        listed.append(_problem(test, "\n    ".join(line[:300] for line in lines[:6])))

    addFailure = addError

    def addSkip(self, test: unittest.TestCase, reason: str) -> None:
        self.unsupported.append(_problem(test, reason))


def _problem(test: unittest.TestCase, reason: str) -> TestProblem:
    name = _name_of(test)
    return TestProblem(name.partition(".")[0], joined(": ", [name, reason]))


def _name_of(test: unittest.TestCase) -> str:
    """Return a test's class and method, without its module."""
    return ".".join(test.id().split(".")[-2:])


@functools.cache
def _module_of(text: str, name: str) -> types.ModuleType:
    module = sys.modules[Path(name).stem] = types.ModuleType(Path(name).stem)
    linecache.cache[name] = len(text), None, text.splitlines(keepends=True), name
    exec(compile(text, name, "exec"), vars(module))
    return module
