"""A worker's Paddle, made to look as if it had been built with the op. Then tests are run in it.

The exporter imports this to name its functions, so Paddle is imported only inside them.
"""

import contextlib
import functools
import importlib
import io
import linecache
import os
import sys
import tempfile
import types
import unittest
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from opkit.base.errors import UnsupportedError
from opkit.run.loadable import Binaries, OpUnderTest
from opkit.run.worker.sessions import Session
from opkit.run.worker.user_code import describe
from opkit.upstream.export.subject import Subject
from opkit.upstream.python_slots import ListItem


@dataclass(frozen=True)
class PatchedPaddle:
    subject: Subject
    op: OpUnderTest
    binaries: Binaries | None
    api: str | None
    """The text of the Python API, if Paddle does not have it."""

    def install(self, session: Session) -> None:
        import paddle

        from opkit.run.worker.function_loader import Loader

        subject = self.subject
        sys.dont_write_bytecode = True
        if subject.spec.defined_entries:
            vars(paddle._C_ops).update(Loader(self.op, self.binaries).of_entries())
        defined = vars(_module_of(self.api, "api.py")) if self.api else {}
        for name in {subject.name, f"{subject.name}_"} & defined.keys():
            setattr(importlib.import_module(subject.package), name, defined[name])
            if subject.is_method:
                setattr(paddle.Tensor, name, defined[name])


@dataclass(frozen=True)
class TestRun:
    passed: int = 0
    failures: tuple[str, ...] = ()
    skips: tuple[str, ...] = ()


@dataclass(frozen=True)
class OpTestHome:
    """A checkout's folder of tests."""

    folder: Path
    exemptions: Sequence[ListItem]
    """Additions to its white lists that may not be written yet."""


def run_example(
    session: Session, patched: PatchedPaddle, statements: Sequence[str]
) -> list[str] | str:
    """What each printed, or else what went wrong."""
    patched.install(session)
    names: dict[str, Any] = {}
    printed = []
    for statement in statements:
        with contextlib.redirect_stdout(io.StringIO()) as stream:
            try:
                exec(statement, names)
            except Exception as error:  # noqa: BLE001 - what the op raises is the answer
                return f"`{statement}` raised {describe(error)}"
        printed.append(stream.getvalue())
    return printed


def open_op_test(session: Session, patched: PatchedPaddle, home: OpTestHome) -> str | None:
    """Import the checkout's op_test.py, or say why it cannot be."""
    from opkit.upstream.export.tests.legacy_op import register_legacy_op

    register_legacy_op(patched.subject.spec, session)
    sys.path[:0] = [str(home.folder), str(home.folder.parent)]
    sys.dont_write_bytecode = True
    try:
        importlib.import_module("op_test")
    except (ImportError, AttributeError, SyntaxError) as error:
        return describe(error)
    for item in home.exemptions:
        listed = importlib.import_module(f"white_list.{Path(item.path).stem}")
        getattr(listed, item.variable).append(item.name)
    return None


def run_tests(session: Session, patched: PatchedPaddle, text: str, name: str) -> TestRun:
    patched.install(session)
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        try:
            suite = unittest.defaultTestLoader.loadTestsFromModule(_module_of(text, name))
        except Exception as error:  # noqa: BLE001 - whatever it is, the user is told
            return TestRun(failures=(f"{name} does not import: {describe(error)}",))
        outcome = _Outcome()
        suite.run(outcome)
    return TestRun(outcome.passed, tuple(outcome.wrong), tuple(outcome.unsupported))


class _Outcome(unittest.TestResult):
    def __init__(self) -> None:
        super().__init__()
        self.passed = 0
        self.wrong: list[str] = []
        self.unsupported: list[str] = []

    def startTest(self, test: unittest.TestCase) -> None:
        # If the process dies, the end of its log then names the test.
        os.write(2, f"in {_title(test)}\n".encode())

    def addSuccess(self, test: unittest.TestCase) -> None:
        self.passed += 1

    def addError(self, test: unittest.TestCase, err: Any) -> None:
        lines = [line for line in describe(err[1]).splitlines() if line.strip()]
        listed = self.unsupported if isinstance(err[1], UnsupportedError) else self.wrong
        listed.append(f"{_title(test)}: " + "\n    ".join(line[:300] for line in lines[:6]))

    addFailure = addError

    def addSkip(self, test: unittest.TestCase, reason: str) -> None:
        self.unsupported.append(f"{_title(test)}: {reason}")


def _title(test: unittest.TestCase) -> str:
    return ".".join(test.id().split(".")[-2:])


@functools.cache
def _module_of(text: str, name: str) -> types.ModuleType:
    module = sys.modules[Path(name).stem] = types.ModuleType(Path(name).stem)
    linecache.cache[name] = len(text), None, text.splitlines(keepends=True), name
    exec(compile(text, name, "exec"), vars(module))
    return module
