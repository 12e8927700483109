import json
import math

import pytest

from folders import edit, finding_of, opkit
from opkit import Op, OpkitError
from opkit.check.cases.config_lines import ConfigLine, TensorConfig

TRACES = """\
paddle.trace(Tensor([3, 4],"float32"), )
paddle.abs(Tensor([3],"float32"), )
paddle.trace(x=Tensor([2, 3, 4],"float64"), offset=1, axis1=-1, axis2=0, name=None, )
paddle.Tensor.trace(Tensor(paddle.Size([5, 0, 3]),"float32"), 0, 1, 2, )
paddle.trace(Tensor([3],"float32"), )
paddle.trace(Tensor([4294967295, 2],"float32"), )
"""


@pytest.fixture
def configs(tmp_path):
    def write(text):
        (tmp_path / "configs.txt").write_text(text)
        return tmp_path / "configs.txt"

    return write


def verdicts(results):
    rows = [row if isinstance(row, dict) else vars(row) for row in results]
    return {int(r["case"].split()[1][:-1]): r["status"] for r in rows if r["check"] == "config"}


def test_the_notation_is_read():
    text = (
        'paddle.f(list[Tensor([2, 0],"bfloat16", place=Place(gpu:0)),], tuple(1,-2,), list[], '
        'a=-math.inf, b=Dtype(int64), c=complex(1,2), d="list[", e=type(numpy.float32), f=None, )'
    )
    assert ConfigLine(1, text, "paddle.f").arguments() == (
        [[TensorConfig((2, 0), "bfloat16")], (1, -2), []],
        {"a": -math.inf, "b": "int64", "c": 1 + 2j, "d": "list[", "e": "float32", "f": None},
    )


def test_lines_run_the_adopted_kernel_behind_the_public_api(adopt, configs):
    op, file = adopt(), configs(TRACES)
    report = op.check(configs=file)
    assert report.passed, report
    assert verdicts(report.results) == {1: "pass", 3: "pass", 4: "pass", 5: "pass", 6: "skip"}
    text = " ".join(str(report).split())
    assert "it is too large: 8,589,934,590 elements" in text
    assert "the InferMeta that ran is the wheel's" in text
    edit(op, "trace_grad_kernel.cc", "= dout[diagonal]", "= offset ? 777 : dout[diagonal]")
    report = op.check(configs=file)
    assert [number for number, status in verdicts(report.results).items() if status == "fail"] == [
        3
    ]
    assert finding_of(report, "backward").input.startswith("line 3: paddle.trace(x=")


def test_lines_run_a_built_in_and_are_never_evaluated(tmp_path, configs):
    op = Op.new(tmp_path / "copysign", args="(Tensor x, Tensor y)", builtin="paddle.copysign")
    (op.path / "reference.py").write_text("def torch_reference(x, y):\n    return x.copysign(y)\n")
    file = configs(
        'paddle.copysign(Tensor([4, 2],"float32"), Tensor([2],"float32"), )\n'
        'paddle.copysign(Tensor([3],"float64"), -1.5, )\n'
        f'paddle.copysign(open("{tmp_path}/ran", "w"), 1)\n'
        "paddle.copysign(Tensor([3\n"
    )
    result = opkit("check", op.path, "--configs", file, "--json", tmp_path / "report.json")
    assert result.returncode == 0, result.stdout + result.stderr
    results = json.loads((tmp_path / "report.json").read_text())["results"]
    assert verdicts(results) == {1: "pass", 2: "pass", 3: "skip", 4: "skip"}
    assert not (tmp_path / "ran").exists()


def test_lines_run_an_op_that_paddle_does_not_have(softclip, configs):
    report = softclip.check(configs=configs('paddle.softclip(Tensor([5],"float64"), limit=2, )\n'))
    assert (report.passed, verdicts(report.results)) == (True, {1: "pass"})


def test_a_file_with_no_line_for_the_op_is_an_error(softclip, configs):
    with pytest.raises(OpkitError, match="has no line that calls softclip"):
        softclip.check(configs=configs(TRACES))


def test_a_kernel_of_another_signature_is_never_put_behind_the_api(adopt, configs):
    op = adopt()
    for file in (op.path / "op.yaml", op.path / "infermeta.cc", *op.path.rglob("trace_*")):
        file.write_text(file.read_text().replace("int offset", "int64_t offset"))
    with pytest.raises(OpkitError, match="has no kernel trace with the folder's parameters"):
        op.check(configs=configs(TRACES))


def test_a_file_in_utf_16_is_named_as_such(softclip, tmp_path):
    (tmp_path / "configs.txt").write_text(TRACES, encoding="utf-16")
    with pytest.raises(OpkitError, match="is not UTF-8"):
        softclip.check(configs=tmp_path / "configs.txt")
