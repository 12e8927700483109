"""What the user chooses of a check."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from opkit.base.errors import OpkitError
from opkit.base.messages import Message, template

BENCHMARK_SIZES = (2**6, 2**10, 2**14, 2**18, 2**21)


@dataclass(frozen=True, kw_only=True)
class CheckOptions:
    """`Op.check` describes each of these."""

    quick: bool = False
    targets: Sequence[str] = ()
    seed: int = 0
    timeout: float = 10.0
    scale: float = 1.0
    sanitize: bool = False
    huge: bool = False
    cases: Sequence[Mapping[str, Any]] | None = None
    configs: Path | None = None
    stops_at_first_failure: bool = False
    """For a caller that wants the verdict alone. There are then no findings."""
    is_one_of_many: bool = False
    """For a caller that runs checks side by side. Each takes one core, and keeps no answers."""
    measures_source: bool = True
    """Whether a full check finds which lines of C++ its cases reach, which takes a second build."""

    @property
    def is_generated(self) -> bool:
        """Whether the cases are the kit's own."""
        return self.cases is None and self.configs is None

    def __post_init__(self) -> None:
        for name in ("quick", "sanitize", "huge"):
            if not isinstance(getattr(self, name), bool):
                raise self._error(name, template("{name} must be True or False, not {value!r}."))
        if not isinstance(self.targets, list | tuple):
            raise self._error(
                "targets", template('{name} must be a list, such as ["cpu"], not {value!r}.')
            )
        if not (_is_number(self.seed, int) and 0 <= self.seed < 2**63):
            raise self._error(
                "seed", template("{name} must be a whole number from 0 up, not {value!r}.")
            )
        if not (_is_number(self.timeout, int | float) and 0 < self.timeout < 1e6):
            raise self._error("timeout", template("{name} must be seconds above 0, not {value!r}."))
        if not (_is_number(self.scale, int | float) and 0 < self.scale <= 1000):
            raise self._error(
                "scale", template("{name} must be above 0, up to 1000, not {value!r}.")
            )
        if self.configs and (self.cases is not None or set(self.targets) - {"paddle"}):
            raise OpkitError(
                Message("Config lines run on paddle, and alone. Leave out targets and cases.")
            )

    def _error(self, name: str, text: str) -> OpkitError:
        return OpkitError(Message(text, name=name, value=getattr(self, name)))


def _is_number(value: object, kind: Any) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)
