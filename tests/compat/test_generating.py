import json
import re
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from folders import opkit
from opkit import CompatTests, OpkitError
from opkit.compat.builder import build
from opkit.compat.execution import execute
from opkit.compat.frameworks import find_torch
from opkit.compat.generate.cpp import render
from opkit.compat.generate.oracle import TorchOracle
from opkit.compat.generate.plan import CasePlanner
from opkit.compat.harness import Harness
from opkit.compat.signatures import find_overloads
from opkit.compat.sources import CppTestFile

OFFERED = ("abs", "sum", "reshape", "zeros", "cat")
# Each brings a kind of parameter or result that the others lack.
OTHERS = (
    *("max", "split", "where", "gather", "mm", "linalg_inv", "clamp", "div", "std", "arange"),
    *("rand_like", "equal", "view", "index_put", "fft_fft", "layer_norm", "bitwise_and", "to"),
    *("stft", "thnn_conv2d", "from_blob"),
)


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("generated")
    for function in OFFERED:
        CompatTests.new(function, to=folder)
    return folder


@pytest.fixture(scope="module")
def rows(generated):
    results = json.loads(CompatTests(generated).check().to_json())["results"]
    return {(row["op"], row["case"]): row for row in results}


@pytest.mark.once
@pytest.mark.parametrize("function", OFFERED)
def test_a_generated_test_runs_on_both_wheels(rows, function):
    own = {case: row for (op, case), row in rows.items() if op == f"{function.title()}Test"}
    assert {row["kind"] for row in own.values()} <= {"same", "different", "throws", "skipped"}
    for case in ("SmallShape", "LargeShape", "ZeroSize", "Float32"):
        assert own[case]["kind"] == "same"
    assert own["LargeShape"]["compared"] > (10_000 if function != "sum" else 0)
    assert any(row["detail"] == "both throw" for row in own.values())


def test_the_sum_test_finds_that_an_int32_sum_has_another_dtype(rows):
    assert "(dtype): paddle has Float, torch has Long" in rows["SumTest", "Int32"]["detail"]


def test_variants_that_paddle_lacks_are_kept_and_hidden_from_cmake(generated, rows):
    assert (rows["AbsTest", "Out"]["status"], rows["AbsTest", "Out"]["missing"]) == (
        "skip",
        ["at::abs_out"],
    )
    assert rows["SumTest", "DimIntListOut"]["status"] == "pass"
    seen, _, hidden = (generated / "AbsTest.cpp").read_text().partition("#ifdef WITH_NEWER_PADDLE")
    assert ("at::abs_out(" in seen, "at::abs_out(" in hidden) == (False, True)


@pytest.mark.long
def test_generated_tests_lack_no_mandatory_row_and_pass_upstreams_lint(generated):
    gaps = {Path(each.path).stem: each for each in CompatTests(generated).gaps()}
    assert [each.mandatory for each in gaps.values()] == [()] * len(OFFERED)
    assert gaps["SumTest"].optional == ()
    assert gaps["ZerosTest"].waived == ("positive values", "negative values", "zeros")
    filters = "--filter=-legal/copyright,-build/include_what_you_use"
    command = [sys.executable, "-m", "cpplint", "--quiet", filters, *generated.glob("*.cpp")]
    linted = subprocess.run(command, capture_output=True, text=True)
    assert linted.returncode == 0, linted.stderr


@pytest.mark.long
def test_the_cpp_for_any_signature_does_on_torch_what_was_planned(tmp_path):
    """In one file, each in a namespace of its own, since the compiler is slow to start."""
    texts, planned = [], {}
    with closing(TorchOracle()) as oracle:
        for index, function in enumerate(OTHERS):
            plan = CasePlanner(oracle, find_overloads(function), {}).plan(())
            assert not plan.cases[0].answer.refusal
            planned |= {f"Of{index}.{case.label}": case.answer for case in plan.cases}
            texts.append(
                render(plan, f"Of{index}").replace("namespace test", f"namespace t{index}")
            )
    harness = Harness.of(find_torch())
    built = build(CppTestFile(tmp_path / "All.cpp", "".join(texts)), harness, tmp_path)
    assert built.faults == ()
    outcomes = execute(built, harness, 60).outcomes
    assert outcomes.keys() == planned.keys()
    for name, answer in planned.items():
        fields = outcomes[name].text.split()[1:]
        assert (fields == ["exception"]) == bool(answer.refusal), (name, fields[:9], answer)
        for made in answer.tensors[:1]:
            head = [made.dtype, *map(str, (len(made.shape), made.numel, *made.shape))]
            assert " ".join(head) in " ".join(fields[:12]), (name, fields[:9], answer)


def test_the_checklist_runs_on_the_form_that_paddle_has(tmp_path):
    (file,) = CompatTests.new("at::unsqueeze", to=tmp_path).paths
    seen, _, hidden = file.read_text().partition("#ifdef WITH_NEWER_PADDLE")
    assert ("self.unsqueeze(0)" in seen, "at::unsqueeze(self, 0)" in hidden) == (True, True)


def test_the_command_takes_arguments_and_writes_into_a_checkout(checkout):
    flags = ["--arg", "dim=1", "--arg", "self=[4,5]", "--without", "variants"]
    result = opkit("compat-new", "softmax", "--to", checkout, *flags)
    assert (result.returncode, "needs a newer Paddle" in result.stdout) == (0, True), result.stderr
    text = (checkout / "test/ATen/ops/SoftmaxTest.cpp").read_text()
    first = text[text.index("TEST_F") :].partition("\n\n")[0]
    assert ("{4, 5}" in first, "at::softmax(self, 1)" in first) == (True, True)
    assert ("softmax_out(" in text, "#ifdef" in text) == (False, False)


def test_a_file_that_exists_is_never_lost(checkout):
    (file,) = CompatTests.new("zeros", to=checkout).paths
    text = file.read_text()
    CompatTests.new("zeros", to=checkout)
    file.write_text("// mine")
    with pytest.raises(OpkitError, match="exists, and is left as it is"):
        CompatTests.new("zeros", to=checkout)
    with pytest.raises(OpkitError, match="two tests of one name"):
        CompatTests.new("zeros", to=checkout / "test")
    CompatTests.new("zeros", to=checkout, force=True)
    assert file.read_text() == text
    assert [each.read_text() for each in (checkout / "replaced").iterdir()] == ["// mine"]


@pytest.mark.parametrize(
    ("function", "options", "words"),
    [
        ("reshpe", {}, "Did you mean reshape"),
        ("", {}, "Name a function"),
        ("sum.nope", {}, "sum.dim_IntList"),
        ("sum", {"args": {"axis": 0}}, "has no parameter axis"),
        ("sum", {"args": {"dim": "x"}}, "must be a list of integers"),
        ("sum", {"args": {"dim": 7}}, "Dimension out of range"),
        ("sum", {"without": ["all"]}, "optional, variants, errors"),
        ("sum", {"to": "my test.cpp"}, "such as SumTest.cpp"),
        ("record_stream", {}, "no value to try for Stream s"),
    ],
)
def test_a_bad_request_is_explained(tmp_path, monkeypatch, function, options, words):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(OpkitError, match=re.escape(words)):
        CompatTests.new(function, **options)
    assert list(tmp_path.iterdir()) == []
