import pytest

from opkit.base.process import ProgramError, run_program

pytestmark = pytest.mark.unit


def test_a_program_that_fails_gives_its_status_and_output():
    done = run_program(["sh", "-c", r"cat; printf '\377' >&2; exit 3"], stdin=b"in", timeout=60)
    assert (done.status, done.output, done.error_output) == (3, "in", "\ufffd")


def test_a_program_that_hangs_is_stopped_and_named():
    with pytest.raises(ProgramError, match=r"sleep did not finish in 0\.1 s"):
        run_program(["sleep", "600"], timeout=0.1)


def test_a_program_that_is_missing_is_named(tmp_path):
    with pytest.raises(ProgramError, match="absent does not run: No such file"):
        run_program([tmp_path / "absent"], timeout=60)
