"""Small cases with their expected results, for tests and docs that stand without the kit.

An export takes all that it needs of the checker from here, but for the check itself.
"""

from opkit.check.cases.case import Case
from opkit.check.examples.expected import Sample
from opkit.check.examples.op_test import OpTestCase
from opkit.check.examples.source import ExampleSource, as_regressions

__all__ = ["Case", "ExampleSource", "OpTestCase", "Sample", "as_regressions"]
