"""Setting the two runs of a file side by side."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from opkit.compat.builder import BuildFault
from opkit.compat.call_sites import CallSites
from opkit.compat.execution import CppTestOutcome, FileRun
from opkit.compat.lines import OutputLine, differing, is_thrown, name_field, parse_lines, shortened
from opkit.compat.results import BOTH, ComparedCase, ComparisonKind
from opkit.compat.sources import CppTestFile

_SIDES = ("paddle", "torch")
_MOST_NAMED = 6
_MOST_MESSAGES = 3
_UNNAMED = "it compiles against torch, and not against this one"

_Key = tuple[str, int]
"""A label, and how many lines of the test had it before."""


def judge(source: CppTestFile, paddle: FileRun, torch: FileRun) -> list[ComparedCase]:
    if cuda := next((fault for fault in torch.faults if fault.needs_cuda), None):
        return [
            ComparedCase("", "skipped", f"it needs a CUDA build of torch: there is no {cuda.api}")
        ]
    rows = list(_file_rows(paddle, torch))
    if not (paddle.has_run and torch.has_run):
        return rows
    blocks = {block.name: block for block in source.blocks}
    sites = CallSites(source)
    order = {name: index for index, name in enumerate(blocks)}
    for name in sorted(torch.outcomes | paddle.outcomes, key=lambda n: order.get(n, len(order))):
        outcomes, block = [run.outcomes.get(name) for run in (paddle, torch)], blocks.get(name)
        label = block.label if block else name.rpartition(".")[2]
        for row in _test_rows(label, [each or CppTestOutcome() for each in outcomes]):
            if block and block.awaits_paddle and row.needs_newer_paddle:
                row = replace(row, kind="skipped", detail=row.detail.partition("\n")[0])
            rows.append(replace(row, site=sites.find(name, row.case)))
    has_skipped_itself = any(outcome.skip for outcome in torch.outcomes.values())
    if not has_skipped_itself and not any(row.compared or row.is_failure for row in rows):
        reason = "no test wrote a value through FileManerger" if rows else "the file has no test"
        rows.append(ComparedCase("", "compares nothing", reason))
    return rows


def _file_rows(paddle: FileRun, torch: FileRun) -> Iterator[ComparedCase]:
    if paddle.faults or torch.faults:
        is_whole = not all(run.has_run for run in (paddle, torch) if run.faults)
        row = _uncompiled("", [paddle.faults, torch.faults])
        yield replace(row, detail=f"{'the file' if is_whole else 'part of the file'} {row.detail}")
    for side, run in zip(_SIDES, (paddle, torch), strict=True):
        yield from (
            ComparedCase("", "crashes", f"{side} crashes {crash}", side) for crash in run.crashes
        )


def _uncompiled(case: str, faults: Sequence[Sequence[BuildFault]]) -> ComparedCase:
    target, blamed = _target(faults), faults[1] or faults[0]
    missing = tuple(dict.fromkeys(fault.api for fault in blamed if fault.api))
    named = ", ".join(missing[:_MOST_NAMED]) + ", ..." * (len(missing) > _MOST_NAMED)
    if target == "paddle":
        detail = "needs a newer Paddle: " + (f"this one lacks {named}" if named else _UNNAMED)
    else:
        detail = f"does not compile on {'either side' if target == BOTH else target}"
        detail += f", for want of {named}" * bool(named)
    messages = list(dict.fromkeys(fault.message for fault in blamed))[:_MOST_MESSAGES]
    return ComparedCase(
        case, "does not compile", "\n".join([detail, *messages]), target, missing=missing
    )


def _target(flags: Sequence[object]) -> str:
    return BOTH if all(flags) else _SIDES[0 if flags[0] else 1]


def _test_rows(label: str, outcomes: Sequence[CppTestOutcome]) -> list[ComparedCase]:
    """A row for each label. What ended a test early is told at the lines that it cost."""
    sides = [_labelled(outcome, label) for outcome in outcomes]
    keys = list(sides[1] | sides[0])
    shared = [[key for key in side if all(key in each for each in sides)] for side in sides]
    if all(any(line.quotes_exception for line in side.values()) for side in sides):
        keys = shared[1] or keys
    unfinished = [
        None if outcome.text.endswith("\n") else next(reversed(side), None)
        for side, outcome in zip(sides, outcomes, strict=True)
    ]
    rows: list[ComparedCase] = []
    for key in keys or [(label, 0)]:
        lines = [side.get(key) for side in sides]
        endings = [
            outcome if line is None or key == last else CppTestOutcome()
            for line, last, outcome in zip(lines, unfinished, outcomes, strict=True)
        ]
        row = _ended(key[0], endings, lines) or _explained(_compared(key[0], *lines), outcomes)
        shown = [line.excerpt() if line else "" for line in lines]
        rows.append(replace(row, paddle=row.paddle or shown[0], torch=row.torch or shown[1]))
    # A test may also end badly after its last line, or fail an assertion and go on.
    last, late = rows[-1].case, _ended(rows[-1].case, outcomes, [None, None])
    if late and late.is_failure and late.kind not in [row.kind for row in rows]:
        rows[-1] = _with(rows[-1], late)
    if any(failed := [outcome.assertion for outcome in outcomes]):
        rows[-1] = _with(rows[-1], _blaming(last, "assertion fails", "fails an assertion", failed))
    if shared[0] != shared[1]:
        rows[-1] = _with(
            rows[-1], ComparedCase(last, "different", "the test's lines come in another order")
        )
    return rows


def _explained(row: ComparedCase, outcomes: Sequence[CppTestOutcome]) -> ComparedCase:
    """An exception's text is never compared, but it says why one side throws."""
    caught = row.kind == "throws" and outcomes[_SIDES.index(row.target)].caught
    return replace(row, detail=f"{row.detail}: {caught}") if caught else row


def _with(row: ComparedCase, further: ComparedCase) -> ComparedCase:
    """One label has one row, so a second finding joins the first."""
    if row.is_failure and further.kind != "crashes":
        return replace(row, detail=f"{row.detail}\n{further.detail}")
    detail = f"{further.detail}\n{row.detail}" if row.is_failure else further.detail
    return replace(further, detail=detail, paddle=row.paddle, torch=row.torch)


def _labelled(outcome: CppTestOutcome, default: str) -> dict[_Key, OutputLine]:
    seen: Counter[str] = Counter()
    lines = {}
    for line in parse_lines(outcome.text, default):
        lines[line.label, seen[line.label]] = line
        seen[line.label] += 1
    return lines


def _blaming(case: str, kind: ComparisonKind, verb: str, reasons: Sequence[str]) -> ComparedCase:
    said = [f"{side} {verb}: {each}" for side, each in zip(_SIDES, reasons, strict=True) if each]
    return ComparedCase(case, kind, "\n".join(said), _target(reasons))


def _ended(
    case: str, outcomes: Sequence[CppTestOutcome], lines: Sequence[OutputLine | None]
) -> ComparedCase | None:
    """The row for a line that one side could not finish."""
    if any(crashes := [outcome.crash for outcome in outcomes]):
        if all(outcome.timed_out for outcome in outcomes if outcome.crash):
            return replace(_blaming(case, "crashes", "times out", crashes), timed_out=True)
        return _blaming(case, "crashes", "crashes", crashes)
    if any(faults := [outcome.faults for outcome in outcomes]):
        return _uncompiled(case, faults)
    if all(thrown := [outcome.exception for outcome in outcomes]):
        written = [line.fields if line else () for line in lines]
        detail = f"both throw, and the test does not catch it. On torch: {thrown[1]}"
        return ComparedCase(case, "skipped", detail) if written[0] == written[1] else None
    if any(thrown):
        return _blaming(case, "throws", "alone throws, and the test does not catch it", thrown)
    if all(skips := [outcome.skip for outcome in outcomes]):
        return ComparedCase(case, "skipped", f"the test skips itself: {skips[1]}")
    return _blaming(case, "different", "alone skips it", skips) if any(skips) else None


def _compared(case: str, paddle: OutputLine | None, torch: OutputLine | None) -> ComparedCase:
    if paddle is None or torch is None:
        if paddle is torch:
            return ComparedCase(case, "skipped", "it wrote no line")
        return ComparedCase(
            case, "different", f"only {'paddle' if paddle else 'torch'} wrote this line"
        )
    if places := differing(paddle, torch):
        row = _parted(case, paddle, torch, places)
        return replace(row, paddle=paddle.excerpt(places[0]), torch=torch.excerpt(places[0]))
    if not torch.fields:
        return ComparedCase(case, "skipped", "it wrote a label and nothing more")
    compared = sum(not is_thrown(field) for field in torch.fields)
    if compared == len(torch.fields) and paddle.text != torch.text:
        return ComparedCase(case, "different", "the fields are the same, and their spacing is not")
    return ComparedCase(case, "same", "" if compared else "both throw", compared=compared)


def _parted(
    case: str, paddle: OutputLine, torch: OutputLine, places: Sequence[int]
) -> ComparedCase:
    at = places[0]
    fields = [line.fields[at] if at < len(line.fields) else "nothing" for line in (paddle, torch)]
    # A writer may have written part of a result before reading the rest of it threw.
    later = [any(map(is_thrown, line.fields[at:])) for line in (paddle, torch)]
    for throws in (list(map(is_thrown, fields)), later):
        if throws[0] != throws[1]:
            return ComparedCase(case, "throws", f"only {_target(throws)} throws", _target(throws))
    ours, theirs = map(shortened, fields)
    detail = f"at {name_field(torch, at)}: paddle has {ours}, torch has {theirs}"
    return ComparedCase(
        case, "different", detail + f"; {len(places)} fields differ" * (len(places) > 1)
    )
