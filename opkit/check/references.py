"""The checker's handle on reference.py, which runs in a worker apart from Paddle."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Concatenate, ParamSpec, TypeVar
from weakref import WeakKeyDictionary

from opkit.check import answers
from opkit.check.answers import Expected
from opkit.check.case import Case
from opkit.check.reference_module import ReferenceModule
from opkit.errors import OpkitError
from opkit.run.fork_server import Flavour
from opkit.run.worker import Worker, WorkerDiedError
from opkit.spec.folder import REFERENCE, OpFolder

Answer = TypeVar("Answer")
Rest = ParamSpec("Rest")

_MODULES = ("opkit.check.answers", "numpy.random")


class ReferenceDiedError(OpkitError):
    def __init__(self, message: str, *, is_hang: bool) -> None:
        super().__init__(message)
        self.is_hang = is_hang


class References:
    def __init__(self, folder: OpFolder, timeout: float) -> None:
        self._path = folder.path / REFERENCE
        uses_torch = self._path.is_file() and b"torch" in self._path.read_bytes()
        flavour = Flavour(("torch",) * uses_torch + _MODULES)
        self._worker = Worker(flavour, partial(ReferenceModule, folder), timeout=timeout)
        self.patience = self._worker.patience
        self._memories: WeakKeyDictionary[Case, dict[object, object]] = WeakKeyDictionary()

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
            raise ReferenceDiedError(
                f"{self._path} ended its process: {death}. Mend it, or narrow the inputs in "
                f"`cases` of op.yaml.\n{death.log[-1000:]}".strip(),
                is_hang=death.timeout is not None,
            ) from None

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
                return self.ask(answers.expect, case.args, case.dtype, case.validity != "valid")
            except ReferenceDiedError as error:
                if error.is_hang:
                    raise
                # torch has crashes of its own, on inputs that the op may well handle.
                return Expected(abstentions=(f"{REFERENCE} crashed on this input",))

        return self.remembered(case, "expected", compute)

    def prepare(self, case: Case) -> Case | None:
        if "prepare" not in self.functions:
            return case
        args = self.ask(ReferenceModule.prepare, case.args, case.dtype, case.seed)
        return None if args is None else replace(case, args=args, unprepared=case.args)

    def close(self) -> None:
        self._worker.close()
