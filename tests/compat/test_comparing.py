import json
import os
import shutil

import pytest
from junitparser import JUnitXml

from folders import opkit
from opkit import CheckFailed, CompatTests, OpkitError
from opkit.authoring.backups import BACKUPS, keep_copy
from opkit.build.paddle_install import find_paddle_install
from permissions import obey_permissions

PASSING = '#include "line.h"\nTEST(A, B) { OPEN("B") << "1\\n"; }\n'


def rows_of(report):
    return {row["case"]: row for row in json.loads(report.to_json())["results"]}


def place(file, comment):
    text = file.read_text()
    return f"{file.name}:{text[: text.index(f'// {comment}')].count(chr(10)) + 1}"


def write(folder, text, name="OwnTest.cpp"):
    (folder / name).write_text(text)
    return folder / name


@pytest.mark.once
@pytest.mark.parametrize("runner", ["googletest", "stand_in"])
def test_each_ending_is_told_at_its_case_and_costs_no_other(files, runner, request):
    request.getfixturevalue(runner)
    file = files / "EndingsTest.cpp"
    rows = rows_of(CompatTests(file).check(timeout=3))
    expected = {
        "First": ("pass", "both", ""),
        "Segfault": ("crash", "paddle", place(file, "segfault")),
        "BothAbort": ("crash", "both", "SIGABRT"),
        "Hang": ("crash", "torch", f"did not finish in 3 s at {place(file, 'hang')}"),
        "Exit": ("crash", "paddle", "exited with status 0"),
        "NamelessSignal": ("crash", "paddle", "a signal"),
        "Overflow": ("crash", "paddle", "SIGSEGV"),
        "Flood": ("crash", "paddle", "wrote more than 64 MiB"),
        "AfterItsLine": ("crash", "paddle", "SIGABRT"),
        "Uncaught": ("fail", "paddle", "does not catch it: only here"),
        "ThrowsAnInt": ("fail", "torch", "does not catch it"),
        "BothUncaught": ("skip", "both", "both throw"),
        "Assertion": ("fail", "paddle", place(file, "assertion")),
        "Skips": ("skip", "both", "no GPU"),
        "DISABLED_Off": ("skip", "both", "disabled"),
        "Unlinked": ("fail", "paddle", "NeverDefined"),
        "Last": ("pass", "both", ""),
    }
    assert list(rows) == list(expected)
    assert [case for case, row in rows.items() if row["timed_out"]] == ["Hang"]
    assert rows["Hang"]["detail"].startswith("torch times out")
    for case, (status, target, words) in expected.items():
        row = rows[case]
        assert (row["status"], row["target"], words in row["detail"]) == (status, target, True), row


def test_lines_are_compared_field_by_field_and_exception_texts_are_not(files):
    report = CompatTests(files / "LinesTest.cpp").check()
    assert {case: (row["kind"], row["detail"]) for case, row in rows_of(report).items()} == {
        "Value": ("different", "at field 6 (value 1): paddle has 2.5, torch has 2.0"),
        "Size": ("different", "at field 3 (size 0): paddle has 1, torch has 2; 2 fields differ"),
        "Shorter": ("different", "at field 2: paddle has nothing, torch has 2"),
        "Spacing": ("different", "the fields are the same, and their spacing is not"),
        "Order": ("same", ""),
        "B": ("same", ""),
        "A": ("different", "the test's lines come in another order"),
        "Extra": ("same", ""),
        "OnlyPaddle": ("different", "only paddle wrote this line"),
        "Caught": ("throws", "only paddle throws: Paddle's words on two lines"),
        "Quoted": ("same", "both throw"),
        "QuotedLater": ("same", "both throw"),
        "AfterAQuote": ("different", "at field 2: paddle has 1, torch has 0"),
        "Bytes": ("different", r"at field 1: paddle has \x00\x1b\xff, torch has \x00\x1b\xfe"),
        "<b>标签\\x01": ("different", "at field 1: paddle has <script>, torch has &"),
        "Unlabelled": ("same", ""),
        "Prints": ("same", ""),
        "Silent": ("skipped", "it wrote no line"),
    }
    with pytest.raises(CheckFailed, match=r"paddle \| Value 2 2 1 2 1.0 2.5"):
        report.raise_for_failures()


def test_the_command_writes_each_report_and_nothing_else(files):
    before = set(files.iterdir())
    flags = ["--json", "r.json", "--junit", "r.xml", "--html", "r.html"]
    result = opkit("compat", "LinesTest.cpp", *flags, cwd=files)
    assert (result.returncode, result.stderr) == (1, "")
    assert "      torch  | Value 2 2 1 2 1.0 2.0\n" in result.stdout
    assert "      Value, at LinesTest.cpp:13\n" in result.stdout
    assert {path.name for path in set(files.iterdir()) - before} == set(flags[1::2])
    report = json.loads((files / "r.json").read_text())
    assert (report["format"], report["passed"]) == (1, False)
    assert report["results"][0].keys() >= {"op", "target", "check", "case", "status", "detail"}
    junit = JUnitXml.fromfile(str(files / "r.xml"))
    assert (junit.tests, junit.failures, junit.skipped) == (18, 10, 1)
    html = (files / "r.html").read_text()
    assert ("&lt;script&gt;" in html, "<script" in html, "<b>标签" in html) == (True, False, False)


@pytest.mark.long
def test_what_does_not_compile_is_named_and_the_rest_runs(files, compiler):
    report = CompatTests(files / "MissingTest.cpp").check()
    rows = rows_of(report)
    assert "squeeze" in rows.pop("Overload")["missing"][0]
    assert {case: (r["status"], r["target"], r["missing"]) for case, r in rows.items()} == {
        "": ("fail", "paddle", ["<ATen/ops/relu.h>"]),
        "Function": ("fail", "paddle", ["at::relu"]),
        "Helper": ("fail", "paddle", ["at::Tensor::flatten"]),
        "Typo": ("fail", "both", ["at::Tensor::nmel"]),
        "Present": ("pass", "both", []),
        "Awaited": ("skip", "paddle", ["at::neg"]),
    }
    assert rows["Function"]["check"] == "build"
    assert "needs a newer Paddle" in rows["Function"]["detail"]
    assert "newer Paddle" not in rows["Typo"]["detail"]
    assert place(files / "MissingTest.cpp", "typo") in rows["Typo"]["detail"]


@pytest.mark.once
@pytest.mark.parametrize(
    ("text", "kind", "words"),
    [
        ("", "compares nothing", "the file has no test"),
        (PASSING.replace('"1', '"exception'), "compares nothing", "no test wrote a value"),
        (PASSING[:-2], "does not compile", "on either side"),
        (PASSING + "int early = (__builtin_trap(), 0);", "crashes", "before any test"),
    ],
)
def test_a_file_that_compares_nothing_fails(files, stand_in, text, kind, words):
    report = CompatTests(write(files, text)).check()
    row = rows_of(report)[""]
    assert (report.passed, row["kind"], words in row["detail"]) == (False, kind, True), report


@pytest.mark.long
def test_an_edit_to_a_header_is_seen_whatever_its_date(files, stand_in):
    file = write(files, PASSING.replace('"1\\n"', 'kValue << "\\n"'))
    header = files / "line.h"
    text, stat = header.read_text(), header.stat()
    for value, status in (("1", 0), ("kPaddle", 1)):
        header.write_text(f"{text}constexpr int kValue = {value};\n")
        os.utime(header, ns=(stat.st_atime_ns, stat.st_mtime_ns))
        assert opkit("compat", file).returncode == status


def test_googletests_own_features_run(files, googletest):
    results = CompatTests(files / "ParametersTest.cpp").check().results
    assert [(each.case, each.status) for each in results] == [
        ("Doubled", "pass"),
        ("Doubled", "fail"),
    ]


def test_without_googletest_its_features_say_how_to_install_it(files, stand_in):
    result = opkit("compat", files / "ParametersTest.cpp", write(files, PASSING))
    assert (result.returncode, "OwnTest.cpp: PASSED" in result.stdout) == (2, True)
    assert "TEST_P" in result.stderr
    assert "apt install libgtest-dev" in result.stderr


def test_a_checkout_runs_in_place_as_its_cmake_would(checkout, files, stand_in):
    shutil.copy(files / "line.h", checkout / "src")
    write(checkout / "test/ATen/ops", PASSING)
    write(checkout / "test", "TEST(A, B) { oops }", "unmatch_Test.cpp")
    (checkout / "build").mkdir()
    write(checkout / "build", "", "CMakeCache.txt")
    write(checkout / "build", "TEST(A, B) { oops }")
    keep_copy(checkout / BACKUPS, checkout / "OldTest.cpp", "TEST(A, B) { oops }")
    report = CompatTests(checkout).check()
    statuses = {each.op: each.status for each in report.results}
    assert (report.passed, statuses) == (True, {"OwnTest": "pass", "unmatch_Test": "skip"})
    assert "libgtest-dev" in repr(report)


@pytest.mark.long
def test_another_paddle_is_used_and_its_headers_may_be_edited(files, tmp_path, monkeypatch):
    other = tmp_path / "other paddle" / "paddle"
    shutil.copytree(find_paddle_install().root, other, copy_function=os.symlink)
    monkeypatch.setenv("OPKIT_PADDLE_DIR", str(other))
    tests = CompatTests(files / "NewerTest.cpp")
    assert rows_of(tests.check())["Declared"]["missing"] == ["at::relu"]
    ops = other / "include/paddle/phi/api/include/compat/ATen/ops"
    write(ops, "namespace at { Tensor relu(const Tensor& self); }", "relu.h")
    assert tests.check().passed
    assert "relu" in [each.name for each in tests.functions().functions]


@pytest.mark.parametrize(
    ("arguments", "environment", "words"),
    [
        (["nowhere.cpp"], {}, "no file or folder nowhere.cpp"),
        (["line.h"], {}, "not a C++ test"),
        (["empty"], {}, "has no .cpp"),
        (["LinesTest.cpp", "--timeout", "nan"], {}, "timeout is nan"),
        (["LinesTest.cpp", "--json", "AbsTest.cpp"], {}, "written over AbsTest.cpp"),
        (["LinesTest.cpp"], {"CXX": "no-such-compiler"}, "CXX is no-such-compiler"),
        (["LinesTest.cpp"], {"OPKIT_GTEST_DIR": "empty"}, "libgtest-dev"),
        (["LinesTest.cpp"], {"OPKIT_PADDLE_DIR": "empty"}, "OPKIT_PADDLE_DIR must name"),
    ],
)
def test_a_bad_request_is_explained(files, arguments, environment, words):
    (files / "empty").mkdir()
    result = opkit("compat", *arguments, cwd=files, env=os.environ | environment)
    assert (result.returncode, words in result.stderr) == (2, True), result.stderr
    assert "Traceback" not in result.stderr


def test_a_difference_shows_its_call_and_inputs_in_each_report(files):
    file = files / "AbsTest.cpp"
    file.write_text(file.read_text().replace("= -i;", "= -i * kPaddle;"))
    file.write_text(file.read_text().replace("result.numel()", "result.data_ptr<float>()[1]"))
    report = CompatTests(file).check()
    row = rows_of(report)["Small"]
    assert (row["kind"], row["place"], len(row["inputs"])) == ("different", "AbsTest.cpp:16", 2)
    for text in (repr(report), report.to_html()):
        assert "AbsTest.cpp:16" in text
        assert "at::abs(input)" in text
        assert "at::Tensor input = at::zeros({4}, at::kFloat);" in text
    assert "input.data_ptr&lt;float&gt;()[i] = -i * kPaddle;" in report.to_html()


def test_a_file_that_cannot_be_read_costs_no_other_its_report(files, tmp_path):
    folder = tmp_path / "several"
    (folder / "closed").mkdir(parents=True)
    (folder / "closed").chmod(0)
    (folder / "WideTest.cpp").write_text(PASSING, encoding="utf-16")
    (folder / "GoneTest.cpp").symlink_to("nowhere.cpp")
    (folder / "LoopTest.cpp").symlink_to("LoopTest.cpp")
    closed = write(tmp_path, PASSING, "ClosedTest.cpp")
    closed.chmod(0)
    paths = folder, closed, write(files, PASSING)
    result = opkit("compat", *paths, "--json", tmp_path / "r.json", preexec_fn=obey_permissions)
    assert (result.returncode, "OwnTest.cpp: PASSED" in result.stdout) == (2, True), result.stderr
    errors = json.loads((tmp_path / "r.json").read_text())["errors"]
    causes = ["does not exist", "loop of symbolic", "UTF-16", *["Permission denied"] * 2]
    assert all(cause in error for cause, error in zip(causes, errors, strict=True)), errors
    with pytest.raises(OpkitError, match="UTF-16"):
        CompatTests(folder / "WideTest.cpp").check()


def test_python_refuses_what_is_no_path():
    with pytest.raises(OpkitError, match="is not a path"):
        CompatTests(["a.cpp"])
    with pytest.raises(OpkitError, match="No file was named"):
        CompatTests().check()


def test_a_misspelt_header_that_begins_like_cudas_is_no_reason_to_skip(files):
    report = CompatTests(write(files, f'#include "cuda_helpr.h"\n{PASSING}')).check()
    statuses = {row["status"] for row in rows_of(report).values()}
    assert ("fail" in statuses, "skip" in statuses, report.passed) == (True, False, False)
