import signal
import threading

import ipywidgets
import pytest
from IPython.core.interactiveshell import InteractiveShell

from folders import papermill
from opkit import CompatTests, OpkitError
from opkit_widgets import CompatForm

CELL = '#include "line.h"\nTEST(A, B) {\n  OPEN("B") << 1 << "\\n";\n}\n'


@pytest.fixture
def shell(files, tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    monkeypatch.chdir(files)
    shell = InteractiveShell.instance()

    def run(cell):
        shell.run_cell(cell, store_history=True).raise_error()
        return shell

    run("%load_ext opkit_widgets")
    yield run
    InteractiveShell.clear_instance()


def test_a_cell_is_compared_and_a_crash_names_its_line(shell, files, capsys):
    before = set(files.iterdir())
    shell("%%compat\n" + CELL.replace("<< 1", "<< (__builtin_trap(), 1)"))
    assert "(cell [2], line 4)" in capsys.readouterr().out
    assert set(files.iterdir()) == before


def test_a_cell_with_a_file_writes_it_and_keeps_what_it_held(shell, files, capsys):
    old = (files / "AbsTest.cpp").read_text()
    shell("import opkit; tests = opkit.CompatTests('AbsTest.cpp')")
    assert shell("%compat tests").rl_next_input == f"%%compat tests\n{old.rstrip()}"
    shell(f"%%compat tests --timeout 20\n{CELL}")
    assert "AbsTest.cpp: PASSED" in capsys.readouterr().out
    assert (files / "AbsTest.cpp").read_text() == CELL
    assert [each.read_text() for each in (files / "replaced").iterdir()] == [old]


@pytest.mark.parametrize(
    ("line", "words"), [("line.h", "not a C"), ("--fast", "Usage"), ("--timeout 0", "above 0")]
)
def test_a_bad_line_is_explained(shell, line, words):
    with pytest.raises(OpkitError, match=words):
        shell(f"%%compat {line}\n{CELL}")


def parts(widget, kind):
    own = [widget] if isinstance(widget, kind) else []
    return own + [part for child in getattr(widget, "children", ()) for part in parts(child, kind)]


def test_the_form_writes_what_python_does_and_shows_its_errors(tmp_path):
    form = CompatForm("zerros", to=tmp_path / "form")
    function, arguments, _ = parts(form, ipywidgets.Text)
    preview, write, write_and_run, run = parts(form, ipywidgets.Button)

    def shown():
        return "".join(each.value for each in parts(form, ipywidgets.HTML))

    assert (write.disabled, "Did you mean zeros" in shown()) == (True, True)
    function.value, arguments.value = "zeros", "size"
    write.click()
    assert "is not NAME=VALUE" in shown()
    run.click()
    assert ("There is no" in shown(), "Stopped by an error." in shown()) == (True, True)
    arguments.value = "size = [4, 2]"
    next(
        box for box in parts(form, ipywidgets.Checkbox) if box.description == "errors"
    ).value = False
    preview.click()
    assert ("#include &lt;ATen/ATen.h&gt;" in shown(), list(tmp_path.iterdir())) == (True, [])
    write_and_run.click()
    assert "ZerosTest.cpp: PASSED" in shown()
    assert "at::zeros({4, 2}" in shown()
    same = CompatTests.new("zeros", to=tmp_path, args={"size": [4, 2]}, without=["errors"])
    assert (tmp_path / "form/ZerosTest.cpp").read_text() == same.paths[0].read_text()


def test_the_form_runs_a_file_as_it_is_and_recovers_from_an_interrupt(files):
    file = files / "own.cpp"
    file.write_text(CELL.replace("<< 1", "<< kPaddle"))
    before = set(files.iterdir())
    form = CompatForm(to=file)
    *writers, run = parts(form, ipywidgets.Button)

    def shown():
        return "".join(each.value for each in parts(form, ipywidgets.HTML))

    run.click()
    assert ("own.cpp:3" in shown(), "The comparison failed." in shown()) == (True, True)
    assert (set(files.iterdir()), all(each.disabled for each in writers)) == (before, True)

    def interrupt(change):
        if change.new and not change.old:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    # The test hangs, so the progress line is sure to appear.
    file.write_text(CELL.replace("OPEN", "for (volatile int k = 1; k;) {}\n  OPEN"))
    form._progress.observe(interrupt, "value")
    run.click()
    assert ("Interrupted." in shown(), "Working" in shown(), run.disabled) == (True, False, False)
    assert "opkit-progress" not in shown()


@pytest.mark.long
@pytest.mark.parametrize(
    ("given", "passes", "words"),
    [
        ({"path": "OwnTest.cpp", "json_report": "r.json"}, True, "OwnTest.cpp: PASSED"),
        ({"path": "LinesTest.cpp"}, False, "paddle has 2.5"),
        ({"paths": "OwnTest.cpp"}, False, "Unknown parameter paths"),
    ],
)
def test_the_headless_notebook_fails_when_the_comparison_does(files, given, passes, words):
    (files / "OwnTest.cpp").write_text(CELL)
    status, outputs = papermill("check_compat", files, **given)
    assert (status == 0, words in outputs, (files / "r.json").exists()) == (passes, True, passes)
