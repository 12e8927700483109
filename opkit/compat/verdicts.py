"""Setting the two runs of a file side by side.

Each line that a test writes begins with a label, and is one case. The two lines with one label are
compared field by field. A test may also end early: it crashes, throws, skips itself, or was never
compiled. That is told at the lines which it cost, so the lines before it are still compared.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from opkit.base.messages import Message, plural, template
from opkit.compat.call_sites import CallSites
from opkit.compat.execution import CppTestOutcome, FileRun
from opkit.compat.frameworks import Side
from opkit.compat.lines import (
    OutputLine,
    differing_fields,
    is_thrown,
    name_field,
    parse_lines,
    shortened,
)
from opkit.compat.results import ComparedCase, ComparisonKind, side_at_fault
from opkit.compat.sources import CppTestFile
from opkit.compat.uncompiled import Extent, uncompiled_case

_LineKey = tuple[str, int]
"""A label, and how many earlier lines of the test had the same one."""


@dataclass(frozen=True)
class _TestOutput:
    """The lines that one test wrote on one side, and how it ended."""

    outcome: CppTestOutcome
    lines: dict[_LineKey, OutputLine]

    @classmethod
    def read(cls, outcome: CppTestOutcome, default_label: str) -> "_TestOutput":
        seen: Counter[str] = Counter()
        lines = {}
        for line in parse_lines(outcome.text, default_label):
            lines[line.label, seen[line.label]] = line
            seen[line.label] += 1
        return cls(outcome, lines)

    @property
    def quotes_exception(self) -> bool:
        return any(line.quotes_exception for line in self.lines.values())

    def ending_at(self, key: _LineKey) -> CppTestOutcome:
        """Return how the test ended if it did not finish this line, and else an empty outcome."""
        if key not in self.lines:
            return self.outcome
        is_cut_short = key == next(reversed(self.lines)) and not self.outcome.text.endswith("\n")
        return self.outcome if is_cut_short else CppTestOutcome()


def judge(source: CppTestFile, paddle: FileRun, torch: FileRun) -> list[ComparedCase]:
    """Return the cases of a file: those about the whole of it, and then each test's."""
    for fault in torch.faults:
        if fault.missing and fault.needs_cuda:
            reason = Message(
                "it needs a CUDA build of torch: there is no {header}",
                header=fault.missing.description,
            )
            return [ComparedCase("", ComparisonKind.SKIPPED, (reason,))]
    cases = list(_whole_file_cases(paddle, torch))
    if not (paddle.has_run and torch.has_run):
        return cases
    cases += _cases_of_all_tests(source, paddle, torch)
    has_skipped_itself = any(outcome.skip for outcome in torch.outcomes.values())
    if not has_skipped_itself and not any(case.compared or case.is_failure for case in cases):
        if cases:
            reason = Message("no test wrote a value through FileManerger")
        else:
            reason = Message("the file has no test")
        cases.append(ComparedCase("", ComparisonKind.COMPARES_NOTHING, (reason,)))
    return cases


def _whole_file_cases(paddle: FileRun, torch: FileRun) -> Iterator[ComparedCase]:
    if paddle.faults or torch.faults:
        has_run = all(run.has_run for run in (paddle, torch) if run.faults)
        extent = Extent.PART_OF_FILE if has_run else Extent.WHOLE_FILE
        yield uncompiled_case("", extent, paddle.faults, torch.faults)
    yield from _crashes_of_no_test("paddle", paddle)
    yield from _crashes_of_no_test("torch", torch)


def _crashes_of_no_test(side: Side, run: FileRun) -> Iterator[ComparedCase]:
    if run.crash_at_load:
        reason = Message(
            "{side} crashes before any test: {crash}", side=side, crash=run.crash_at_load
        )
        yield ComparedCase("", ComparisonKind.CRASHES, (reason,), side)
    for test, crash in run.crashes_after_others.items():
        reason = Message(
            "{side} crashes in {test}, which does not crash alone, so an earlier test may have "
            "damaged memory: {crash}",
            side=side,
            test=test,
            crash=crash,
        )
        yield ComparedCase("", ComparisonKind.CRASHES, (reason,), side)


def _cases_of_all_tests(
    source: CppTestFile, paddle: FileRun, torch: FileRun
) -> Iterator[ComparedCase]:
    """Yield the cases in the source's order. Those of tests that a macro made come last."""
    tests = {test.name: test for test in source.blocks}
    positions = {name: position for position, name in enumerate(tests)}
    names = dict.fromkeys([*torch.outcomes, *paddle.outcomes])
    sites = CallSites(source)
    for name in sorted(names, key=lambda name: positions.get(name, len(positions))):
        test = tests.get(name)
        label = test.label if test else name.rpartition(".")[2]
        on_paddle = _TestOutput.read(paddle.outcomes.get(name, CppTestOutcome()), label)
        on_torch = _TestOutput.read(torch.outcomes.get(name, CppTestOutcome()), label)
        for case in _cases_of_test(label, on_paddle, on_torch):
            if test and test.awaits_paddle and case.needs_newer_paddle:
                case = replace(case, kind=ComparisonKind.SKIPPED, reasons=case.reasons[:1])
            yield replace(case, site=sites.find(name, case.label))


def _cases_of_test(label: str, paddle: _TestOutput, torch: _TestOutput) -> list[ComparedCase]:
    """Return a case for each label, or one with the test's own label if it wrote nothing."""
    in_paddles_order = [key for key in paddle.lines if key in torch.lines]
    in_torchs_order = [key for key in torch.lines if key in paddle.lines]
    keys = list(torch.lines | paddle.lines)
    if paddle.quotes_exception and torch.quotes_exception and in_torchs_order:
        # A quoted text may run on over further lines, which one side alone then has.
        keys = in_torchs_order
    cases = [_case_of_line(key, paddle, torch) for key in keys or [(label, 0)]]

    # What belongs to no line is told at the last one. A test may end badly after that line, or
    # fail an assertion and go on.
    last = cases[-1]
    ending = _bad_ending(last.label, paddle.outcome, torch.outcome)
    if ending and ending.is_failure and all(case.kind is not ending.kind for case in cases):
        last = _merged(last, ending)
    if paddle.outcome.assertion or torch.outcome.assertion:
        assertions = paddle.outcome.assertion, torch.outcome.assertion
        wording = template("{side} fails an assertion: {reason}")
        failed = _blaming(last.label, ComparisonKind.ASSERTION_FAILS, wording, *assertions)
        last = _merged(last, failed)
    if in_paddles_order != in_torchs_order:
        reason = Message("the test's lines come in another order")
        last = _merged(last, ComparedCase(last.label, ComparisonKind.DIFFERENT, (reason,)))
    return [*cases[:-1], last]


def _case_of_line(key: _LineKey, paddle: _TestOutput, torch: _TestOutput) -> ComparedCase:
    label = key[0]
    paddle_line, torch_line = paddle.lines.get(key), torch.lines.get(key)
    case = _bad_ending(
        label,
        paddle.ending_at(key),
        torch.ending_at(key),
        wrote_the_same=_fields_of(paddle_line) == _fields_of(torch_line),
    )
    if case is None:
        case = _compared(label, paddle_line, torch_line)
        if case.kind is ComparisonKind.THROWS:
            case = _with_caught_text(case, paddle if case.target == "paddle" else torch)
    if paddle_line and not case.paddle:
        case = replace(case, paddle=paddle_line.excerpt())
    if torch_line and not case.torch:
        case = replace(case, torch=torch_line.excerpt())
    return case


def _fields_of(line: OutputLine | None) -> tuple[str, ...]:
    return line.fields if line else ()


def _with_caught_text(case: ComparedCase, thrower: _TestOutput) -> ComparedCase:
    """Add the exception's text, which is never compared, but says why one side throws."""
    if not thrower.outcome.caught:
        return case
    reason = Message(
        "only {side} throws: {reason}", side=case.target, reason=thrower.outcome.caught
    )
    return replace(case, reasons=(reason,))


def _merged(case: ComparedCase, further: ComparedCase) -> ComparedCase:
    """Return one case for two findings about a label. A crash leads, or else the first failure."""
    if case.is_failure and further.kind is not ComparisonKind.CRASHES:
        return replace(case, reasons=(*case.reasons, *further.reasons))
    reasons = (*further.reasons, *case.reasons) if case.is_failure else further.reasons
    return replace(further, reasons=reasons, paddle=case.paddle, torch=case.torch)


def _blaming(
    label: str, kind: ComparisonKind, wording: str, on_paddle: str, on_torch: str
) -> ComparedCase:
    """Return a case with a line for each side that has a reason. `wording` is its template."""
    sides = (("paddle", on_paddle), ("torch", on_torch))
    reasons = tuple(Message(wording, side=side, reason=reason) for side, reason in sides if reason)
    return ComparedCase(label, kind, reasons, side_at_fault(on_paddle, on_torch))


def _bad_ending(
    label: str, paddle: CppTestOutcome, torch: CppTestOutcome, *, wrote_the_same: bool = True
) -> ComparedCase | None:
    """Return the case for a line that a side could not finish, or None if it is to be compared."""
    if paddle.crash or torch.crash:
        timed_out = all(outcome.timed_out for outcome in (paddle, torch) if outcome.crash)
        if timed_out:
            wording = template("{side} times out: {reason}")
        else:
            wording = template("{side} crashes: {reason}")
        case = _blaming(label, ComparisonKind.CRASHES, wording, paddle.crash, torch.crash)
        return replace(case, timed_out=timed_out)
    if paddle.faults or torch.faults:
        return uncompiled_case(label, Extent.TEST, paddle.faults, torch.faults)
    if paddle.exception and torch.exception:
        if not wrote_the_same:
            return None
        reason = Message(
            "both throw, and the test does not catch it. On torch: {reason}", reason=torch.exception
        )
        return ComparedCase(label, ComparisonKind.SKIPPED, (reason,))
    if paddle.exception or torch.exception:
        wording = template("{side} alone throws, and the test does not catch it: {reason}")
        return _blaming(label, ComparisonKind.THROWS, wording, paddle.exception, torch.exception)
    if paddle.skip and torch.skip:
        reason = Message("the test skips itself: {reason}", reason=torch.skip)
        return ComparedCase(label, ComparisonKind.SKIPPED, (reason,))
    if paddle.skip or torch.skip:
        wording = template("{side} alone skips it: {reason}")
        return _blaming(label, ComparisonKind.DIFFERENT, wording, paddle.skip, torch.skip)
    return None


def _compared(label: str, paddle: OutputLine | None, torch: OutputLine | None) -> ComparedCase:
    if paddle is None and torch is None:
        return ComparedCase(label, ComparisonKind.SKIPPED, (Message("it wrote no line"),))
    if paddle is None or torch is None:
        reason = Message("only {side} wrote this line", side="paddle" if paddle else "torch")
        return ComparedCase(label, ComparisonKind.DIFFERENT, (reason,))
    if indices := differing_fields(paddle, torch):
        case = _difference(label, paddle, torch, indices)
        return replace(case, paddle=paddle.excerpt(indices[0]), torch=torch.excerpt(indices[0]))
    if not torch.fields:
        reason = Message("it wrote a label and nothing more")
        return ComparedCase(label, ComparisonKind.SKIPPED, (reason,))
    compared = sum(not is_thrown(field) for field in torch.fields)
    if compared == len(torch.fields) and paddle.text != torch.text:
        reason = Message("the fields are the same, and their spacing is not")
        return ComparedCase(label, ComparisonKind.DIFFERENT, (reason,))
    if not compared:
        return ComparedCase(label, ComparisonKind.SAME, (Message("both throw"),))
    return ComparedCase(label, ComparisonKind.SAME, compared=compared)


def _difference(
    label: str, paddle: OutputLine, torch: OutputLine, indices: Sequence[int]
) -> ComparedCase:
    """Return the case for two lines whose fields differ at these indices."""
    first = indices[0]
    # One side may throw at the first field that differs. It may also throw later, as a writer may
    # have written part of a result before reading the rest of it threw.
    for fields in (slice(first, first + 1), slice(first, None)):
        paddle_throws = any(map(is_thrown, paddle.fields[fields]))
        torch_throws = any(map(is_thrown, torch.fields[fields]))
        if paddle_throws != torch_throws:
            side = side_at_fault(paddle_throws, torch_throws)
            reason = Message("only {side} throws", side=side)
            return ComparedCase(label, ComparisonKind.THROWS, (reason,), side)
    reason = plural(
        "at {field}: paddle has {paddle}, torch has {torch}",
        "at {field}: paddle has {paddle}, torch has {torch}; {count} fields differ",
        len(indices),
        field=name_field(torch, first),
        paddle=_shown_field(paddle, first),
        torch=_shown_field(torch, first),
    )
    return ComparedCase(label, ComparisonKind.DIFFERENT, (reason,))


def _shown_field(line: OutputLine, index: int) -> str:
    return shortened(line.fields[index]) if index < len(line.fields) else Message("nothing")
