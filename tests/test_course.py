"""Each notebook of the course is run headless, and must tell the story that its text tells."""

import itertools
import re

import nbformat
import papermill
import pytest

from opkit.course import copy_notebooks
from opkit.lab import START_PAGE

STORIES = {
    "00_start": [],
    "01_first_op": ["FAIL backward", "PASSED (quick", "PASSED (full", "dy/dx"],
    "02_trace": ["no_need_buffer: x", "FAIL unwritten", "PASSED (full", "one call in float32"],
    "03_triu_indices": ["PASSED (quick", "(dry run)", "written. Verification passed"],
    "04_gpu": ["PASSED", "FAIL launch", "FAIL races", "PASSED (quick", "PASSED (full"],
    "05_fix_a_builtin": [
        "paddle.cross",
        "torch.cross",
        "FAIL frozen_input",
        "PASSED",
        "2 files written",
        "silu: ",
    ],
    "06_sink": ["accepts", "+- op : log2", "LogsumexpPreProcess", "ArgmaxMapper", "Decorate it"],
    "07_aten_compat": ["paddle has 16777216, torch has 16777217", "TokenCountTest.cpp: PASSED"],
    "08_headless_ci": ["exit status 0", "exit status 2", "exit status 0", "opkit check"],
    "09_custom_op": [
        "PD_BUILD_GRAD_OP(hard_shrink)",
        "FAIL unwritten",
        "PASSED (full",
        "Paddle builds it",
        "token_penalty: PASSED",
    ],
    "exercises": ["overflows", "wrong places", "leftover memory", "null pointer", "past the end"],
    "workbench": ["my_op: FAILED"],
}


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    directory = tmp_path_factory.mktemp("course") / "我的 课程"
    copy_notebooks(directory)
    return directory


def run(course, name):
    """All the text that it shows."""
    notebook = papermill.execute_notebook(course / f"{name}.ipynb", None, cwd=course)
    shown = []
    for output in (each for cell in notebook.cells for each in cell.get("outputs", ())):
        assert output.output_type != "error"
        data = output.get("data", {})
        shown.append(output.get("text") or data.get("text/plain", ""))
        if re.match(r"\w+: (PASSED|FAILED)|--- ", data.get("text/plain", "")):
            assert "opkit-" in data["text/html"], "the view is saved with it"
    return "\n".join(shown)


def test_every_notebook_has_a_test_and_every_link_a_target(course):
    headless = {"check_op", "check_compat", "pull_request", "sweep"}
    assert {file.stem for file in course.glob("*.ipynb")} - headless == STORIES.keys()
    for file in course.glob("*.ipynb"):
        for link in re.findall(r"\]\((\w+\.ipynb)\)", file.read_text()):
            assert (course / link).is_file(), f"{file.name} links to {link}"
    contents = (course / START_PAGE).read_text()
    assert all(f"({name}.ipynb)" in contents for name in STORIES if STORIES[name])


@pytest.mark.long
@pytest.mark.parametrize("name", [name for name in STORIES if STORIES[name]])
def test_a_notebook_tells_its_story(course, name):
    shown = run(course, name)
    assert re.search(".*".join(map(re.escape, STORIES[name])), shown, re.DOTALL), shown
    assert "Traceback" not in shown


def run_cells(course, name, sources):
    """Run a lesson with these cells in place of its own."""
    notebook = nbformat.read(course / f"{name}.ipynb", as_version=4)
    notebook.cells = list(map(nbformat.v4.new_code_cell, sources))
    nbformat.write(notebook, course / "work.ipynb")
    try:
        return run(course, "work")
    finally:
        (course / "work.ipynb").unlink()


@pytest.mark.long
def test_each_solution_passes_and_a_fix_that_only_moves_the_limit_fails(course):
    wrong_fixes = {
        "std::exp(v)": "std::exp(static_cast<long double>(v))",
        "(x.numel() + 63) / 64, 64": "1, x.numel()",
    }
    cells = nbformat.read(course / "exercises.ipynb", as_version=4).cells
    sources = []
    for cell, following in itertools.pairwise(cells):
        if "exercise" in cell.metadata.get("tags", ()):
            sources += [
                cell.source.replace(*fix) for fix in wrong_fixes.items() if fix[0] in cell.source
            ]
            (solution,) = re.findall(r"```cpp\n(.*?)```", following.source, re.DOTALL)
            sources.append(cell.source.partition("\n")[0] + "\n" + solution)
        elif cell.cell_type == "code":
            sources.append(cell.source)
    verdicts = re.findall(r"PASSED|FAILED", run_cells(course, "exercises", sources))
    assert verdicts == ["FAILED", *["PASSED"] * 4, "FAILED", "PASSED"]


@pytest.mark.long
def test_the_last_step_of_lesson_5_works_as_it_is_written(course):
    cells = nbformat.read(course / "05_fix_a_builtin.ipynb", as_version=4).cells
    imports, *_, new = (cell.source for cell in cells if cell.cell_type == "code")
    new = new.replace("paddle.nn.functional.silu", "paddle.prod").replace("/silu", "/prod")
    shown = run_cells(course, "05_fix_a_builtin", [imports, new])
    assert re.search(r"prod: \w+ \(quick check, \d+ cases, [1-9][\d,]* values compared", shown), (
        shown
    )


@pytest.mark.long
@pytest.mark.parametrize("name", ["01_first_op", "05_fix_a_builtin", "06_sink", "07_aten_compat"])
def test_a_rerun_keeps_what_was_edited_by_hand(course, name):
    run(course, name)
    marks = {".cc": "// Mine.\n", ".cpp": "// Mine.\n", ".py": "# Mine.\n", ".yaml": "# Mine.\n"}
    ops = [spec.parent for spec in (course / "work").rglob("op.yaml")]
    edited = [file for op in ops for file in op.rglob("*") if file.suffix in marks]
    edited += (course / "work").glob("*/Paddle/python/paddle/tensor/math.py")
    edited += (course / "work").glob("*.cpp")
    for file in edited:
        file.write_text(file.read_text() + marks[file.suffix])
    before = [file.read_text() for file in edited]
    run(course, name)
    assert edited and [file.read_text() for file in edited] == before
