import pytest

from folders import EXAMPLES, HAS_GPU, HAS_NVCC, NAMES, SHARED
from opkit import Op


@pytest.mark.parametrize("name", NAMES)
def test_an_example_passes_on_both_targets(name):
    report = Op(EXAMPLES / name).check(targets=["cpu", "paddle"])
    assert report.passed, report
    assert {result.target for result in report.results if result.compared} == {"cpu", "paddle"}


@pytest.mark.parametrize("name", NAMES)
def test_an_example_passes_on_twenty_seeds(name):
    for seed in range(1, 21):
        # The full check of every seed would take most of CI's time.
        report = Op(EXAMPLES / name).check(seed=seed, quick=True, targets=["cpu"])
        assert report.passed, report


def test_a_folder_written_against_the_contract_passes():
    if not (SHARED / "ops" / "softclip").is_dir():
        pytest.skip("the contract's example is not beside the checkout")
    report = Op(SHARED / "ops" / "softclip").check()
    assert report.passed, report
    assert {"cpu", "paddle", "emulated"} <= {r.target for r in report.results if r.compared}
    if not HAS_GPU:
        rows = [(r.check, r.status) for r in report.results if r.target == "cuda"]
        assert rows == [("compile", "pass" if HAS_NVCC else "skip")]
