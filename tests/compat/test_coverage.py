from folders import opkit
from opkit import CompatTests


def test_gaps_count_only_what_reaches_the_function(files):
    result = opkit("compat-gaps", files / "AbsTest.cpp")
    lacks = [line.split("LACKS ")[1] for line in result.stdout.splitlines() if "LACKS" in line]
    assert result.returncode == 1, result.stderr
    assert lacks == [
        "large shape",
        "float64",
        "int64",
        "positive values",
        "createFile() in the first case and in no other: see Small",
        "a label before each case's output, and a newline after: see Unlabelled",
    ]


def test_gaps_are_not_guessed_for_a_file_that_does_not_compile(files):
    result = opkit("compat-gaps", files / "MissingTest.cpp")
    assert (result.returncode, result.stdout, "nmel" in result.stderr) == (2, "", True)


def test_inputs_that_torch_cannot_observe_are_not_called_lacking(tmp_path):
    (gaps,) = CompatTests.new("from_blob", to=tmp_path, without=["optional"]).gaps()
    assert (gaps.mandatory, "NOT JUDGED" in repr(gaps)) == ((), True)


def test_the_listing_tells_a_test_from_a_mere_call(files):
    (files / "ReluTest.cpp").write_text("TEST(ReluTest, A) { at::relu(x); }")
    (files / "MiscTest.cpp").write_text("TEST(Misc, CatTwo) { at::cat(x); /* at::sum(x) */ }")
    listed = {
        each.name: (each.forms, [test.rpartition("/")[2] for test in each.tests])
        for each in CompatTests(files).functions().functions
    }
    assert listed["abs"] == (("at::abs",), ["AbsTest.cpp"])
    assert listed["cat"] == (("at::cat",), ["MiscTest.cpp"])
    assert listed["zeros"] == (("at::zeros",), [])
    assert listed["sum"] == (("at::sum", "at::sum_out"), [])
    assert listed["fill"] == (("Tensor::fill_",), [])
    assert listed["from_blob"] == (("at::from_blob",), [])
    assert listed["relu"] == ((), ["ReluTest.cpp"])
    assert "neg" not in listed
    assert f"offers {len(listed) - 1} of ATen's functions." in opkit("compat-list").stdout
