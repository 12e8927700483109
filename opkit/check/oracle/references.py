"""The checker's handle on reference.py, which runs in a worker apart from Paddle."""

import importlib.util
import re
import signal
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar
from weakref import WeakKeyDictionary

from opkit.base.errors import OpkitError
from opkit.base.messages import Message, lines
from opkit.check.cases.case import Case
from opkit.check.oracle import answers
from opkit.check.oracle.answer_store import AnswerStore
from opkit.check.oracle.answers import Expected
from opkit.check.oracle.purity import fingerprint_of, installations
from opkit.check.oracle.reference_module import CALL_MARK, IMPORT, ReferenceModule
from opkit.run.host.fork_server import ServerConfig
from opkit.run.host.handle import Worker, WorkerDiedError
from opkit.run.host.server_configs import server_for_reference
from opkit.run.tensors import Args
from opkit.spec.folder import PREPARE, TORCH
from opkit.spec.op_spec import OpSpec
from opkit.spec.sources import SourceFile

Answer = TypeVar("Answer")
Rest = ParamSpec("Rest")

_MANY_CRASHES = 8
"""A reference that has crashed on so many inputs, and on more than it has answered, is broken."""
_CALL = re.compile(rf"{CALL_MARK}(\w+)\n")


class ReferenceDiedError(OpkitError):
    """The reference worker exited, crashed or ran out of time."""

    def __init__(self, path: Path, death: WorkerDiedError) -> None:
        calls = _CALL.findall(death.log)
        self.function = calls[-1] if calls else Message("a function")
        self.status = None if death.timeout is not None else death.status
        """The exit status, negative for a signal. It is None after a timeout."""
        if death.timeout is not None:
            cause = Message(
                "{path}: {function} did not finish in {seconds:g} s. Mend it, narrow the inputs in "
                "`cases` of op.yaml, or give a longer timeout.",
                path=path,
                function=self.function,
                seconds=death.timeout,
            )
        elif self.function == IMPORT:
            cause = Message(
                "{path} ended its process as it was imported: {death}. Mend it.",
                path=path,
                death=death,
            )
        else:
            cause = Message(
                "{path}: {function} ended its process: {death}. Mend it, or narrow the "
                "inputs in `cases` of op.yaml.",
                path=path,
                function=self.function,
                death=death,
            )
        super().__init__(lines(cause, _CALL.sub("", death.log)[-1000:].rstrip()))

    def may_be_torchs_fault(self, case: Case) -> bool:
        """Return whether this can be one of torch's own crashes, on an input that the op may take.

        torch never exits, and it aborts only when an invalid input has damaged its memory.
        """
        if self.function != TORCH or self.status is None or self.status >= 0:
            return False
        return self.status != -signal.SIGABRT or case.validity != "valid"


class References:
    """Asks the reference worker questions, and remembers its answers while a case lives."""

    def __init__(
        self, spec: OpSpec, file: SourceFile, timeout: float, *, keeps_answers: bool = True
    ) -> None:
        self._path = file.path
        self._content = file.content
        open_module = partial(ReferenceModule, spec, file)
        self._worker = Worker(server_for_reference(file.content), open_module, timeout=timeout)
        self.longer_timeout = self._worker.longer_timeout
        self._memories: WeakKeyDictionary[Case, dict[object, object]] = WeakKeyDictionary()
        self._functions: set[str] | None = None
        self._fingerprint = fingerprint_of(file, installations()) or ""
        self._store: AnswerStore | None = None
        if self._fingerprint and keeps_answers:
            self._store = AnswerStore(file.path, f"{self._fingerprint} {spec.to_dict()}")
        self._seconds_saved = 0.0
        self._crashes = 0
        self._answers = 0

    def __getstate__(self) -> dict[str, object]:
        """A copy in another process has a worker of its own, and shares only the store."""
        return {name: value for name, value in vars(self).items() if name != "_memories"}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state, _memories=WeakKeyDictionary())

    @property
    def text(self) -> str:
        """The source of reference.py."""
        return importlib.util.decode_source(self._content)

    @property
    def server(self) -> ServerConfig:
        return self._worker.config

    def load(self) -> set[str]:
        """Import reference.py if that has not been done, and return which functions it defines."""
        if self._functions is None:
            self._functions = self.recall(answers.functions)
        return self._functions

    def has(self, function: str) -> bool:
        return function in self.load()

    def ask(
        self,
        question: Callable[Concatenate[ReferenceModule, Rest], Answer],
        *arguments: Rest.args,
        **keywords: Rest.kwargs,
    ) -> Answer:
        try:
            try:
                return self._worker.call(question, *arguments, **keywords)
            except WorkerDiedError as death:
                if death.status is not None or death.timeout is not None:
                    raise
            # The worker went with its fork server, which is no fault of reference.py.
            return self._worker.call(question, *arguments, **keywords)
        except WorkerDiedError as death:
            raise ReferenceDiedError(self._path, death) from None

    def recall(
        self,
        question: Callable[Concatenate[ReferenceModule, Rest], Answer],
        *arguments: Rest.args,
        **keywords: Rest.kwargs,
    ) -> Answer:
        """Ask a question, unless an earlier check has kept the answer and that still holds."""
        assert not keywords
        if self._store is None:
            return self.ask(question, *arguments, **keywords)
        key = self._store.key_of(question, arguments)
        kept = self._store.get(key)
        if kept and kept.seconds < self._worker.timeout:
            self._seconds_saved += kept.seconds
            return kept.answer  # type: ignore[no-any-return]
        kept = self.ask(answers.to_keep, self._fingerprint, question, arguments)
        if kept.may_be_kept:
            self._store.put(key, kept)
        return kept.answer  # type: ignore[no-any-return]

    def clock(self) -> float:
        """Return a time in seconds, by which a kept answer takes as long as it first took."""
        return time.perf_counter() + self._seconds_saved

    def memory_of(self, case: Case) -> dict[object, object]:
        """Return all that is remembered of a case. A change to it is remembered too."""
        return self._memories.setdefault(case, {})

    def remembered(self, case: Case, key: object, compute: Callable[[], Answer]) -> Answer:
        """Return an answer for a case. It is computed once, however many targets need it."""
        memory = self.memory_of(case)
        if key not in memory:
            memory[key] = compute()
        return memory[key]  # type: ignore[return-value]

    def forget(self, case: Case) -> None:
        self._memories.pop(case, None)

    def expect(self, case: Case) -> Expected:
        def compute() -> Expected:
            try:
                is_forgiving = case.validity != "valid"
                expected = self.recall(answers.expect, case.args, case.dtype, is_forgiving)
            except ReferenceDiedError as error:
                self._crashes += 1
                is_broken = self._crashes >= _MANY_CRASHES and self._crashes > self._answers
                if is_broken or not error.may_be_torchs_fault(case):
                    raise
                return Expected(abstentions=(Message("reference.py crashed on this input"),))
            self._answers += 1
            return expected

        return self.remembered(case, answers.expect, compute)

    def prepare(self, case: Case) -> Case | None:
        """Return the case as `prepare` makes it, or None if that drops it."""
        if not self.has(PREPARE):
            return case
        args = self.recall(ReferenceModule.prepare, case.args, case.dtype, case.seed)
        return None if args is None else replace(case, args=args, unprepared=case.args)

    def prepare_leniently(self, case: Case) -> Case | None:
        """Prepare an invalid or a replayed case, which `prepare` is not blamed for failing on."""
        try:
            return self.prepare(case)
        except OpkitError:
            return case if case.validity == "invalid" else None

    def own_cases(self) -> list[Args]:
        """Return what `cases()` in reference.py gives."""
        return self.recall(ReferenceModule.cases)

    def close(self) -> None:
        self._worker.close()
        if self._store:
            self._store.close()
