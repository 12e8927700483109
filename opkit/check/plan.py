"""Which cases a check runs, and in what order."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from opkit.check import replay
from opkit.check.case import Case, complete_args, dtype_under_check
from opkit.check.checklist import Checklist, Recipe
from opkit.check.config_cases import LineCases
from opkit.check.config_check import ConfigCheck
from opkit.check.coverage import Tally
from opkit.check.invalid import invalid_cases
from opkit.check.reference_module import ReferenceModule
from opkit.check.references import References
from opkit.errors import OpkitError
from opkit.run.calls import Args
from opkit.run.limits import why_too_large
from opkit.spec.folder import OpFolder

_DRAWS = 5
_MOST_OUTPUTS = 64
_MOST_GROWTH = 12
"""Where a medium case's outputs outgrow its inputs by more, a large one may not fit in memory."""


@dataclass(frozen=True, kw_only=True)
class Options:
    quick: bool = False
    targets: Sequence[str] = ()
    seed: int = 0
    timeout: float = 10.0
    scale: float = 1.0
    sanitize: bool = False
    huge: bool = False
    cases: Sequence[Mapping[str, Any]] | None = None
    configs: Path | None = None

    @property
    def is_generated(self) -> bool:
        """Whether the cases are the kit's own."""
        return self.cases is None and self.configs is None

    def __post_init__(self) -> None:
        def is_number(value: object, kind: Any) -> bool:
            return isinstance(value, kind) and not isinstance(value, bool)

        for name, is_valid, wanted in (
            ("quick", isinstance(self.quick, bool), "True or False"),
            ("sanitize", isinstance(self.sanitize, bool), "True or False"),
            ("huge", isinstance(self.huge, bool), "True or False"),
            ("targets", isinstance(self.targets, list | tuple), 'a list, such as ["cpu"]'),
            (
                "seed",
                is_number(self.seed, int) and 0 <= self.seed < 2**63,
                "a whole number from 0 up",
            ),
            (
                "timeout",
                is_number(self.timeout, int | float) and 0 < self.timeout < 1e6,
                "seconds above 0",
            ),
            (
                "scale",
                is_number(self.scale, int | float) and 0 < self.scale <= 1000,
                "above 0, up to 1000",
            ),
        ):
            if not is_valid:
                raise OpkitError(f"{name} must be {wanted}, not {getattr(self, name)!r}.")
        if self.configs and (self.cases is not None or set(self.targets) - {"paddle"}):
            raise OpkitError("Config lines run on paddle, and alone. Leave out targets and cases.")


@dataclass(frozen=True)
class Plan:
    folder: OpFolder
    options: Options
    references: References
    tally: Tally
    configs: ConfigCheck | None = None

    def cases(self) -> Iterator[Case]:
        """Made one at a time, so that memory does not grow with their number."""
        spec, options = self.folder.spec, self.options
        if options.cases is not None:
            yield from (self._given(self._completed(given)) for given in options.cases)
            return
        if self.configs:
            maker = LineCases(spec, options.seed, options.scale, self._offered)
            yield from self.configs.cases(maker)
            return
        own = self.references.ask(ReferenceModule.cases)
        for case in replay.recall(self.folder):
            if prepared := self._offered(case):
                yield prepared
        for dtype in spec.dtypes[: 1 if options.quick else None]:
            yield from self._generated(dtype)
        yield from map(self._given, own)

    def is_scalable(self, case: Case) -> bool:
        """Whether a reference answers it, and a far larger one like it would fit in memory."""
        return bool(self.references.expect(case).opinions) and not self._outgrows(case)

    def _outgrows(self, case: Case) -> bool:
        opinions = self.references.expect(case).opinions
        outputs = opinions[0].narrow if opinions else ()
        size = sum(array.size for array in outputs)
        return size > _MOST_GROWTH * case.size or len(outputs) > _MOST_OUTPUTS

    def _completed(self, given: Mapping[str, Any]) -> Args:
        try:
            return complete_args(self.folder.spec, given, self.folder.spec.dtypes[0])
        except ValueError as error:
            raise OpkitError(f"cases: {error}.") from None

    def _given(self, args: Args) -> Case:
        return Case("given", dtype_under_check(self.folder.spec, args), args)

    def _generated(self, dtype: str) -> Iterator[Case]:
        spec, options = self.folder.spec, self.options
        checklist = Checklist(spec, dtype, options.seed, options.scale)
        first_valid, outgrows = None, False
        for recipe in checklist.quick() if options.quick else checklist.full():
            if (outgrows and recipe.title.startswith("large")) or why_too_large(recipe.size):
                self.tally.dropped += 1
                continue
            for case in self._drawn(checklist, recipe):
                if case.title == "medium":
                    outgrows = self._outgrows(case)
                if first_valid is None and not self.references.expect(case).refusals:
                    first_valid = case
                yield case
        if first_valid:
            yield from filter(None, map(self._offered, invalid_cases(spec, first_valid)))

    def _offered(self, case: Case) -> Case | None:
        """For an invalid or a replayed case, which `prepare` is not blamed for tripping over."""
        try:
            return self.references.prepare(case)
        except OpkitError:
            return case if case.validity == "invalid" else None

    def _drawn(self, checklist: Checklist, recipe: Recipe) -> Iterator[Case]:
        """A refused case is run, as the op must refuse it. Another is drawn to cover the row."""
        has_refused = False
        for _ in range(_DRAWS):
            case = self.references.prepare(checklist.draw(recipe))
            if case is None:
                self.tally.dropped += 1
            elif not self.references.expect(case).is_refused:
                yield case
                return
            elif not has_refused:
                has_refused = True
                yield case
