"""The report for a CI system: a test for each result."""

from collections.abc import Sequence
from xml.etree import ElementTree

import junitparser

from opkit.base.results import Suite
from opkit.report.characters import fit_for_xml

_KINDS = {"fail": junitparser.Failure, "crash": junitparser.Error, "skip": junitparser.Skipped}


def render(suites: Sequence[Suite], errors: Sequence[str]) -> str:
    document = junitparser.JUnitXml("opkit")
    for each in suites:
        suite = junitparser.TestSuite(fit_for_xml(each.name))
        suite.add_testcases(
            [
                _test(f"{r.op}.{r.target}.{r.check}", r.case or r.check, r.status, r.detail)
                for r in each.results
            ]
        )
        document.add_testsuite(suite)
    if errors:
        suite = junitparser.TestSuite("opkit")
        suite.add_testcases([_test("opkit", "request", "crash", error) for error in errors])
        document.add_testsuite(suite)
    document.update_statistics()
    return ElementTree.tostring(document._elem, encoding="unicode", xml_declaration=True)


def _test(classname: str, name: str, status: str, detail: str) -> junitparser.TestCase:
    test = junitparser.TestCase(fit_for_xml(name), fit_for_xml(classname))
    if status in _KINDS:
        detail = fit_for_xml(detail)
        outcome = _KINDS[status](detail.partition("\n")[0])
        outcome.text = detail
        test.result = [outcome]
    return test
