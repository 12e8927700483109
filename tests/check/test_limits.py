import numpy as np
import pytest

from folders import edit, finding_of
from opkit import Op, OpkitError


def op_with(tmp_path, reference, args="(Tensor x)", **cases):
    op = Op.new(tmp_path / "f", args=args, builtin="paddle.assign", cases=cases)
    (op.path / "reference.py").write_text(f"import numpy as np\nimport torch\n{reference}\n")
    return op


IDENTITY = "def numpy_reference(x): return x"


def test_shapes_that_are_too_large_are_refused(tmp_path):
    op = op_with(tmp_path, IDENTITY, x={"shape": "100000 100000 n"})
    with pytest.raises(OpkitError, match="30,000,000,000 elements, and the limit is 33,554,432"):
        op.check()


def test_a_given_case_that_is_too_large_is_refused(tmp_path):
    vast = np.broadcast_to(np.float32(1), (10**6, 10**6))
    with pytest.raises(OpkitError, match="x: it has 1,000,000,000,000 elements"):
        op_with(tmp_path, IDENTITY).check(cases=[{"x": vast}])


@pytest.mark.parametrize(
    ("reference", "words"),
    [
        ("def numpy_reference(x): return np.ones(10**9)", "needs more memory than 4 GiB"),
        ("def torch_reference(x): return torch.ones(2 * 10**9)", "needs more memory than 4 GiB"),
        ("def numpy_reference(x): return np.zeros(10**8)", "gives 100,000,000 elements"),
    ],
)
def test_a_reference_that_outgrows_memory_is_no_refusal(tmp_path, reference, words):
    with pytest.raises(OpkitError, match=words):
        op_with(tmp_path, reference).check(quick=True)


def test_a_vast_output_stays_in_the_worker(softclip):
    edit(softclip, "infermeta.cc", "(x);", "(x); out->set_dims({(1 << 25) + 1});")
    report = softclip.check(quick=True, cases=[{"x": 1.0}])
    assert "too large to check: it has 33,554,433" in finding_of(report, "forward").detail
