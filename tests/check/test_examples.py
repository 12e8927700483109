import pytest

from folders import EXAMPLES, HAS_GPU, HAS_NVCC, NAMES
from opkit import Op


@pytest.mark.long
@pytest.mark.parametrize("name", NAMES)
def test_an_example_passes_on_both_targets(name):
    report = Op(EXAMPLES / name).check(targets=["cpu", "paddle"])
    assert report.passed, report
    assert {result.target for result in report.results if result.compared} == {"cpu", "paddle"}


@pytest.mark.long
@pytest.mark.parametrize("name", NAMES)
def test_an_example_passes_on_twenty_seeds(name):
    for seed in range(1, 21):
        # The full check of every seed would take most of CI's time.
        report = Op(EXAMPLES / name).check(seed=seed, quick=True, targets=["cpu"])
        assert report.passed, report


def test_a_whole_check_uses_every_target_that_the_machine_has():
    report = Op(EXAMPLES / "softclip").check()
    assert report.passed, report
    assert {"cpu", "paddle", "emulated"} <= {r.target for r in report.results if r.compared}
    if not HAS_GPU:
        rows = [(r.check, r.status) for r in report.results if r.target == "cuda"]
        assert rows == [("compile", "pass" if HAS_NVCC else "skip")]
