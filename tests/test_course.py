"""Each notebook of the course is run headless, and must tell the story that its text tells."""

import re

import nbformat
import papermill
import pytest

from opkit.lab import copy_notebooks

STORIES = {
    "01_first_op": ["FAIL backward", "PASSED (quick", "PASSED (full", "dy/dx"],
    "02_trace": ["no_need_buffer: x", "FAIL unwritten", "PASSED (full", "one call in float32"],
    "03_triu_indices": ["PASSED (quick", "(dry run)", "written. Verification passed"],
    "04_gpu": ["PASSED", "FAIL launch", "FAIL races", "PASSED (quick", "PASSED (full"],
    "05_fix_a_builtin": ["CRASH frozen_input", "FAIL frozen_input", "PASSED", "2 files written"],
    "06_sink": ["accepts", "scenario 1", "scenario 2", "scenario 3", "decorator", "paddle.log2"],
    "07_aten_compat": ["paddle has 16777216, torch has 16777217", "TokenCountTest.cpp: PASSED"],
    "08_headless_ci": ["exit status 0", "exit status 2", "exit status 0", "opkit check"],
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
    headless = {"check_op", "check_compat", "pull_request"}
    assert {file.stem for file in course.glob("*.ipynb")} - headless == STORIES.keys()
    for file in course.glob("*.ipynb"):
        for link in re.findall(r"\]\((\w+\.ipynb)\)", file.read_text()):
            assert (course / link).is_file(), f"{file.name} links to {link}"


@pytest.mark.parametrize("name", STORIES)
def test_a_notebook_tells_its_story(course, name):
    shown = run(course, name)
    assert re.search(".*".join(map(re.escape, STORIES[name])), shown, re.DOTALL), shown
    assert "Traceback" not in shown


def test_each_solution_passes(course):
    notebook = nbformat.read(course / "exercises.ipynb", as_version=4)
    for cell, following in zip(notebook.cells, notebook.cells[1:], strict=False):
        if "exercise" in cell.metadata.get("tags", ()):
            (solution,) = re.findall(r"```cpp\n(.*?)```", following.source, re.DOTALL)
            cell.source = cell.source.partition("\n")[0] + "\n" + solution
    nbformat.write(notebook, course / "work.ipynb")
    try:
        verdicts = re.findall(r"PASSED|FAILED", run(course, "work"))
    finally:
        (course / "work.ipynb").unlink()
    assert verdicts == ["PASSED"] * 5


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
