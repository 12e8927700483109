"""The check of an op, as a row among an export's verifications."""

from opkit.base.messages import Message, joined, lines
from opkit.base.results import Verdict
from opkit.check.results import CheckedOp, Finding
from opkit.report.summary import Summary
from opkit.report.text import describe_finding
from opkit.spec.sources import SPEC


def verdict_on_check(checked: CheckedOp, before: CheckedOp | None) -> Verdict:
    if checked.passed:
        summary = Summary(checked)
        detail = joined("; ", filter(None, [summary.headline, summary.caveats]))
        return Verdict("pass", detail, compared=checked.compared)
    found = [line for finding in checked.findings[:2] for line in describe_finding(finding)]
    failed_before = {each.check for each in before.findings} if before else set()
    old = [each for each in checked.findings if each.check in failed_before]
    if waivable := [each for each in old if each.status == "fail"]:
        heading = Message(
            "The original fails these checks too. For any that is no part of your fix, add its "
            "line to {file}, with a reason:",
            file=SPEC,
        )
        waivers = dict.fromkeys(map(_waiver_of, waivable))
        found.append(lines(heading, "waive:", *waivers))
    return Verdict("fail", joined("\n", [*found, *checked.errors]))


def _waiver_of(finding: Finding) -> str:
    dtype = f", dtype: {finding.dtypes[0]}" if len(finding.dtypes) == 1 else ""
    return f"  - {{check: {finding.check}{dtype}, reason: ...}}"
