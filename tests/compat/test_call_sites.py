"""The call, inputs and line that a row shows, and the arguments that a generated test takes."""

from pathlib import Path

import pytest
from click.testing import CliRunner

from opkit.cli import main
from opkit.compat.call_sites import CallSites
from opkit.compat.generate.given import parse_arguments, rejoin
from opkit.compat.sources import CppTestFile

pytestmark = pytest.mark.unit

TEXT = r"""#include <ATen/ATen.h>
static at::Tensor run_abs(at::ScalarType t) { return at::abs(at::ones({2}, t)); }
class AbsTest : public ::testing::Test {
 protected:
  void SetUp() override {
    test_tensor = at::zeros({4}, at::kFloat);
    float* data = test_tensor.data_ptr<float>();
    data[0] = 1.0f;  // one
    data[1] = -2.0f;
    other = at::ones({9});
  }
  at::Tensor test_tensor, other;
};
TEST_F(AbsTest, Basic) {
  at::Tensor result = at::abs(test_tensor);
  auto file_name = g_custom_param.get();
  FileManerger file(file_name);
  file.createFile();
  file << "Basic ";
  write_abs_result_to_file(&file, result);
  file << "\n";
  file.saveFile();
}
TEST_F(AbsTest, Two) {
  FileManerger file(file_name);
  std::vector<int64_t> shape = {2, 3};
  at::Tensor x = at::zeros(shape, at::kInt);
  int* p = x.data_ptr<int>();
  for (int i = 0; i < 6; ++i) {
    p[i] = -i;
  }
  auto r = at::abs(x);
  file << "A ";
  write_abs_result_to_file(&file, r);
  file << "\n";
  r = x.t().abs();
  file << "B ";
  write_abs_result_to_file(&file, r);
  file << "\n";
  file << "C ";
  try { at::abs(at::Tensor()); file << "ok "; } catch (...) { file << "exception "; }
  file << "\n";
}
TEST_F(AbsTest, Loop) {
  FileManerger file(file_name);
  for (auto dtype : {at::kFloat, at::kInt}) {
    at::Tensor x(at::ones({2}, dtype));
    file << c10::toString(dtype) << " " << at::abs(x).numel() << "\n";
  }
}
TEST_F(AbsTest, Helper) {
  OPEN("Helper");
  write_abs_result_to_file(&file, run_abs(at::kChar));
}
TEST_F(AbsTest, Method) {
  auto x = at::ones({2, 3});
  auto y = x.reshape({6});
  auto z = y.contiguous();
  OPEN("Method") << z.dim() << "\n";
}
TEST_F(AbsTest, Accessor) {
  auto x = at::ones({2, 3});
  OPEN("Accessor") << x.stride(0) << "\n";
}
TEST_F(AbsTest, InPlace) {
  auto x = at::ones({2, 3});
  x.fill_(-2);
  x.abs_();
  OPEN("InPlace");
  float* d = x.data_ptr<float>();
  for (int i = 0; i < 6; ++i) file << d[i];
}
"""
FILLED = ["shape = {2, 3}", "at::zeros(shape", "int* p", "p[i] = -i"]


@pytest.mark.parametrize("file", ["AbsTest.cpp", "NamedForNothing.cpp"])
@pytest.mark.parametrize(
    ("test", "label", "call", "inputs"),
    [
        ("Basic", "Basic", "at::abs(test_tensor)", ["zeros({4}", "float* data", "1.0f", "-2.0f"]),
        ("Two", "A", "at::abs(x)", FILLED),
        ("Two", "B", "x.t().abs()", FILLED),
        ("Two", "C", "at::abs(at::Tensor())", []),
        ("Loop", "Float", "at::abs(x).numel()", ["{at::kFloat, at::kInt}", "ones({2}, dtype)"]),
        ("Method", "Method", "x.reshape({6})", ["at::ones({2, 3})"]),
        ("InPlace", "InPlace", "x.abs_()", ["at::ones({2, 3})", "x.fill_(-2)"]),
    ],
)
def test_a_row_has_its_own_call_and_no_other_rows_inputs(file, test, label, call, inputs):
    site = CallSites(CppTestFile(Path(file), TEXT)).find(f"AbsTest.{test}", label)
    line = TEXT[: TEXT.index(call)].count("\n") + 1
    assert (site.place, call in site.call) == (f"{file}:{line}", True), site
    assert all(part in text for part, text in zip(inputs, site.inputs, strict=True)), site


def test_a_helper_and_an_accessor_are_shown():
    sites = CallSites(CppTestFile(Path("AbsTest.cpp"), TEXT))
    helper = sites.find("Some/AbsTest.Helper/0", "Helper")
    assert "run_abs(at::kChar)" in helper.call
    assert "at::abs(at::ones({2}, t))" in helper.inputs[0]
    assert "x.stride(0)" in sites.find("AbsTest.Accessor", "Accessor").call


@pytest.mark.parametrize(
    "typed",
    [
        "self=[4, 4] dim=-1",
        "self = [ 4 , 4 ] dim = -1",
        "self =(4, 4) dim= -1",
        "self=[4, 4], dim=-1",
    ],
)
def test_an_argument_may_have_spaces(typed):
    arguments = parse_arguments(rejoin(typed.split()))
    assert (list(arguments.pop("self")), arguments) == ([4, 4], {"dim": -1})


@pytest.mark.parametrize(
    "typed",
    ["sum --arg self=[4, -4] --force", "--arg self = [4, -4] sum", "--arg=self=[4, -4] sum"],
)
def test_the_command_takes_an_argument_that_a_shell_has_split(typed):
    result = CliRunner().invoke(main, ["compat-new", *typed.split()])
    assert (result.exit_code, "self is [4, -4]. It must be a shape" in result.stderr) == (2, True)
