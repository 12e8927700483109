"""The checker's handle on reference.py, which runs in a worker apart from Paddle."""

import re
import signal
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar
from weakref import WeakKeyDictionary

from opkit.check import answers
from opkit.check.answers import Expected
from opkit.check.case import Case
from opkit.check.reference_module import CALL_MARK, IMPORT, TORCH, ReferenceModule
from opkit.errors import OpkitError
from opkit.files import read_bytes
from opkit.run.fork_server import Flavour
from opkit.run.worker import Worker, WorkerDiedError
from opkit.spec.folder import REFERENCE, OpFolder

Answer = TypeVar("Answer")
Rest = ParamSpec("Rest")

_MODULES = ("opkit.check.answers", "numpy.random")
_MANY_CRASHES = 8
"""A reference that has crashed on so many inputs, and on more than it has answered, is broken."""
_CALL = re.compile(rf"{CALL_MARK}(\w+)\n")


class ReferenceDiedError(OpkitError):
    """The reference worker exited, crashed or ran out of time."""

    def __init__(self, path: Path, death: WorkerDiedError) -> None:
        calls = _CALL.findall(death.log)
        self.function = calls[-1] if calls else "a function"
        self.status = None if death.timeout is not None else death.status
        """The exit status, negative for a signal. It is None after a timeout."""
        if self.function == IMPORT:
            message = f"{path} ended its process as it was imported: {death}. Mend it."
        else:
            message = (
                f"{path}: {self.function} ended its process: {death}. Mend it, or narrow the "
                "inputs in `cases` of op.yaml."
            )
        if death.timeout is not None:
            message = (
                f"{path}: {self.function} {death}. Mend it, narrow the inputs in `cases` of "
                "op.yaml, or give a longer timeout."
            )
        super().__init__(f"{message}\n{_CALL.sub('', death.log)[-1000:]}".strip())

    def may_be_torchs_fault(self, case: Case) -> bool:
        """Return whether this can be one of torch's own crashes, on an input that the op may take.

        torch never exits, and it aborts only when an invalid input has damaged its memory.
        """
        if self.function != TORCH or self.status is None or self.status >= 0:
            return False
        return self.status != -signal.SIGABRT or case.validity != "valid"


class References:
    def __init__(self, folder: OpFolder, timeout: float) -> None:
        self._path = folder.path / REFERENCE
        uses_torch = self._path.is_file() and b"torch" in read_bytes(self._path)
        flavour = Flavour(("torch",) * uses_torch + _MODULES)
        self._worker = Worker(flavour, partial(ReferenceModule, folder), timeout=timeout)
        self.patience = self._worker.patience
        self._memories: WeakKeyDictionary[Case, dict[object, object]] = WeakKeyDictionary()
        self._crashes = 0
        self._answers = 0

    @cached_property
    def functions(self) -> set[str]:
        return self.ask(answers.functions)

    def ask(
        self,
        question: Callable[Concatenate[ReferenceModule, Rest], Answer],
        *arguments: Rest.args,
        **keywords: Rest.kwargs,
    ) -> Answer:
        try:
            return self._worker.call(question, *arguments, **keywords)
        except WorkerDiedError as death:
            raise ReferenceDiedError(self._path, death) from None

    def remembered(self, case: Case, key: object, compute: Callable[[], Answer]) -> Answer:
        """Each answer is computed once, however many targets are held against it."""
        memory = self._memories.setdefault(case, {})
        if key not in memory:
            memory[key] = compute()
        return memory[key]  # type: ignore[return-value]

    def forget(self, case: Case) -> None:
        self._memories.pop(case, None)

    def expect(self, case: Case) -> Expected:
        def compute() -> Expected:
            try:
                expected = self.ask(answers.expect, case.args, case.dtype, case.validity != "valid")
            except ReferenceDiedError as error:
                self._crashes += 1
                is_broken = self._crashes >= _MANY_CRASHES and self._crashes > self._answers
                if is_broken or not error.may_be_torchs_fault(case):
                    raise
                return Expected(abstentions=(f"{REFERENCE} crashed on this input",))
            self._answers += 1
            return expected

        return self.remembered(case, "expected", compute)

    def prepare(self, case: Case) -> Case | None:
        if "prepare" not in self.functions:
            return case
        args = self.ask(ReferenceModule.prepare, case.args, case.dtype, case.seed)
        return None if args is None else replace(case, args=args, unprepared=case.args)

    def close(self) -> None:
        self._worker.close()
