"""Real findings and errors reach a Chinese reader in Chinese, and JSON and JUnit in English."""

import re
import subprocess
import sys

import pytest

from opkit import OpkitError, sweep
from opkit.base.columns import width_of

CHINESE = re.compile("[\u4e00-\u9fff]")
ENGLISH_WORD = re.compile(r"(?<![\w./`-])(?:the|is|of|and|which|has|with|was|gives)(?![\w./`(-])")


@pytest.fixture(autouse=True)
def chinese(english, monkeypatch):
    monkeypatch.setenv("OPKIT_LANGUAGE", "zh")


@pytest.mark.once
@pytest.mark.parametrize(
    "file, target, old, new, words",
    [
        ("cpu/softclip_kernel.cc", "cpu", "i < ", "i <= ", "超出了"),
        ("gpu/softclip_kernel.cu", "emulated", "[i] =", "[0] =", "__sync"),
        ("cpu/softclip_grad_kernel.cc", "paddle", "dx[i] =", "dx[i] = 2 *", "正确值的 2 倍"),
        ("cpu/softclip_kernel.cc", "cpu", "float, double", "double", "没有为它注册"),
    ],
)
def test_a_finding_is_all_chinese(example, file, target, old, new, words):
    softclip = example("softclip", gpu=target == "emulated")
    source = softclip.path / "kernels" / file
    assert old in source.read_text()
    source.write_text(source.read_text().replace(old, new))
    report = softclip.check(quick=True, targets=[target])
    text = repr(report)
    assert text.startswith("softclip\uff1a失败") and words in text and words in report.to_html()
    assert ENGLISH_WORD.findall(text) == [], text
    assert not CHINESE.search(report.to_junit()) and not re.search(r"\\u[4-9]", report.to_json())


def test_the_columns_of_the_grid_line_up(softclip):
    lines = repr(softclip.check(quick=True, targets=["cpu", "paddle"])).split("\n")
    heading = next(line for line in lines if line.split() == ["cpu", "paddle"])
    rows = [line for line in lines if line.startswith(("  forward ", "  backward "))]
    starts = {width_of(re.match(r"  \w+ +.*?   +", row)[0]) for row in rows}
    assert len(rows) == 2 and starts == {heading.index("paddle")}


def test_a_sweep_that_is_read_back_from_its_files_is_chinese(tmp_path):
    report = sweep("paddle.cross", out=tmp_path, quick=True)
    page = (tmp_path / "index.html").read_text()
    assert "冻结 x 时" in page and "with x frozen" not in page + repr(report)
    assert "with x frozen" in report.to_json()


@pytest.mark.unit
def test_an_error_in_op_yaml_is_chinese(softclip):
    file = softclip.path / "op.yaml"
    file.write_text(file.read_text().replace("dtypes:", "dtype:"))
    with pytest.raises(OpkitError, match=r"未知的键.*你是不是想写 dtypes"):
        softclip.check()


@pytest.mark.parametrize(
    "arguments, error",
    [
        ("check", "缺少参数"),
        ("chek", "没有 'chek' 这个命令"),
        ("check op --qick", "是不是想写 '--quick'"),
        ("check op --seed x", "'--seed' 的值无效"),
    ],
)
def test_a_mistyped_command_line_is_chinese(arguments, error):
    command = [sys.executable, "-m", "opkit", *arguments.split()]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 2 and error in done.stderr
