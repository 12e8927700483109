"""What a sweep finds of one API, and the folder that keeps it from one run to the next."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal

from opkit.base.errors import OpkitError
from opkit.base.files import text_or_nothing
from opkit.base.messages import Message, in_each_language, restored
from opkit.base.writing import write_if_changed
from opkit.check.results import Finding

ApiVerdict = Literal["crash", "fail", "pass", "unchecked"]
"""In the order in which a report lists them."""

APIS = "apis"
"""The folder under a sweep's own that has a result, and a page, for each API."""


@dataclass(frozen=True)
class SweptFinding(Finding):
    is_confirmed: bool = False
    """Whether `reproduce` has shown the fault in a new process."""


@dataclass(frozen=True)
class SweptApi:
    api: str
    verdict: ApiVerdict
    reason: str = ""
    """Why it was not checked."""
    findings: tuple[SweptFinding, ...] = ()
    differences: tuple[Finding, ...] = ()
    assumptions: tuple[str, ...] = ()
    caveats: tuple[str, ...] = ()
    is_adapted: bool = False
    cases: int = 0
    compared: int = 0
    seconds: float = 0.0

    def without_repeats(self) -> "SweptApi":
        """Keep one crash of each check. Damaged memory ends a process in ever other places."""
        crashes: dict[str, SweptFinding] = {}
        for each in sorted(self.findings, key=lambda each: not each.is_confirmed):
            if each.status == "crash":
                crashes.setdefault(each.check, each)
        others = [each for each in self.findings if each.status != "crash"]
        return replace(self, findings=(*crashes.values(), *others))


@dataclass(frozen=True)
class SweepFolder:
    path: Path
    settings: dict[str, object]
    """All that a result depends on. One that was found with other settings is found again."""

    def claim(self) -> None:
        """Make the folder, unless it holds something else than a sweep, which must not be lost."""
        if not re.search(
            r'"settings": \{\s*"paddle-opkit"', text_or_nothing(self.path / "sweep.json")
        ):
            for name in ("index.html", "sweep.json", "junit.xml"):
                if (self.path / name).exists():
                    raise OpkitError(
                        Message(
                            "{file} exists, and no sweep has written it. Choose another folder.",
                            file=self.path / name,
                        )
                    )
        (self.path / APIS).mkdir(parents=True, exist_ok=True)

    def save(self, swept: SweptApi, page: str = "") -> None:
        if page:
            write_if_changed(self.path / APIS / f"{swept.api}.html", page)
        saved = {"settings": self.settings, **asdict(swept)}
        saved["translations"] = [in_each_language(each) for each in _messages_in(saved)]
        write_if_changed(self.path / APIS / f"{swept.api}.json", json.dumps(saved, indent=1))

    def load(self, api: str) -> SweptApi | None:
        """Return an API's result, or None if it is absent, damaged or of other settings."""
        with suppress(FileNotFoundError, ValueError, TypeError, KeyError):
            saved = json.loads((self.path / APIS / f"{api}.json").read_bytes())
            if saved["settings"] == self.settings:
                del saved["settings"]
                messages = map(restored, saved.pop("translations", ()))
                saved = _with_messages(saved, {each: each for each in messages})
                saved["findings"] = tuple(SweptFinding(**each) for each in saved["findings"])
                saved["differences"] = tuple(Finding(**each) for each in saved["differences"])
                return SweptApi(**saved)
        return None


def _messages_in(value: Any) -> Iterator[Message]:
    if isinstance(value, Message):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _messages_in(item)


def _with_messages(value: Any, messages: Mapping[str, Message]) -> Any:
    """Return saved data in which each text that was a message is one again."""
    if isinstance(value, dict):
        return {key: _with_messages(item, messages) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_messages(item, messages) for item in value]
    return messages.get(value, value) if isinstance(value, str) else value
