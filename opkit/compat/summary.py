"""The words that the text and the HTML of a comparison share."""

from collections import Counter
from collections.abc import Sequence

from opkit.base.messages import Message, joined, listed, plural, template
from opkit.base.results import Status
from opkit.compat.results import ComparedCase, ComparedFile, Comparison, ComparisonKind

_KIND_NAMES = {
    ComparisonKind.SAME: Message("same"),
    ComparisonKind.DIFFERENT: Message("different"),
    ComparisonKind.THROWS: Message("throws"),
    ComparisonKind.ASSERTION_FAILS: Message("assertion fails"),
    ComparisonKind.CRASHES: Message("crashes"),
    ComparisonKind.DOES_NOT_COMPILE: Message("does not compile"),
    ComparisonKind.COMPARES_NOTHING: Message("compares nothing"),
    ComparisonKind.SKIPPED: Message("skipped"),
}
_TIMES_OUT = Message("times out")
_VERDICTS: dict[Status, Message] = {
    "pass": Message("PASSED"),
    "fail": Message("FAILED"),
    "skip": Message("SKIPPED"),
}
_FILE_COUNTS: dict[Status, str] = {
    "pass": template("{count} passed"),
    "fail": template("{count} failed"),
    "skip": template("{count} skipped"),
}


def kind_name(case: ComparedCase) -> Message:
    """Return the word for a case's kind. A timeout has the kind of a crash, and its own word."""
    return _TIMES_OUT if case.timed_out else _KIND_NAMES[case.kind]


def title_of(file: ComparedFile) -> Message:
    if file.needs_newer_paddle:
        wording = template("{path}: {verdict} ({counts}; needs a newer Paddle)")
    else:
        wording = template("{path}: {verdict} ({counts})")
    verdict, counts = _VERDICTS[file.status], _count_kinds(file.cases)
    return Message(wording, path=file.path, verdict=verdict, counts=counts)


def headline_of(comparison: Comparison) -> Message:
    cases = [case for file in comparison.files for case in file.cases]
    parts = []
    if len(comparison.files) > 1:
        statuses = Counter(file.status for file in comparison.files)
        counts = listed(
            Message(wording, count=statuses[status])
            for status, wording in _FILE_COUNTS.items()
            if statuses[status]
        )
        parts.append(Message("{total} files: {counts}", total=len(comparison.files), counts=counts))
    if cases:
        parts.append(_count_kinds(cases))
    if not any(case.compared or case.is_failure for case in cases):
        parts.append(Message("no value was compared"))
    parts.append(Message("{seconds:.1f} s", seconds=comparison.seconds))
    verdict = _VERDICTS["pass" if comparison.passed else "fail"]
    return Message("{verdict} ({summary})", verdict=verdict, summary=joined("; ", parts))


def remarks_on(comparison: Comparison) -> list[str]:
    remarks = list(comparison.notes)
    if count := sum(file.needs_newer_paddle for file in comparison.files):
        remarks.append(
            plural(
                "{count} file needs a newer Paddle, in whole or in part. "
                "OPKIT_PADDLE_DIR chooses another installation.",
                "{count} files need a newer Paddle, in whole or in part. "
                "OPKIT_PADDLE_DIR chooses another installation.",
                count,
            )
        )
    return remarks


def _count_kinds(cases: Sequence[ComparedCase]) -> Message:
    kinds = Counter(case.kind for case in cases if not case.timed_out)
    counts = [(name, kinds[kind]) for kind, name in _KIND_NAMES.items()]
    counts.append((_TIMES_OUT, sum(case.timed_out for case in cases)))
    return listed(
        Message("{kind} {count}", kind=name, count=count) for name, count in counts if count
    )
