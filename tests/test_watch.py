"""`opkit check --watch`, driven as a person with an editor would."""

import json
import queue
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager

import psutil
import pytest

from folders import FORMULA, edit, file_of, opkit, plant


class Watch:
    def __init__(self, *arguments):
        command = [sys.executable, "-m", "opkit", "check", "--watch", *map(str, arguments)]
        self.process = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        self._lines = queue.Queue()
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self):
        for line in self.process.stdout:
            self._lines.put(line)
        self._lines.put(None)

    def until(self, words="Watching"):
        """Gives all that is printed up to a line with these words, or to the end for None."""
        text = ""
        while line := self._lines.get(timeout=300):
            text += line
            if words and words in line:
                return text
        assert words is None, text
        return text

    def stop(self, signal_number=signal.SIGINT):
        family = psutil.Process(self.process.pid).children(recursive=True)
        self.process.send_signal(signal_number)
        assert self.process.wait(60) == 130
        assert "Traceback" not in self.until(None)
        _, alive = psutil.wait_procs(family, timeout=20)
        assert all(each.status() == psutil.STATUS_ZOMBIE for each in alive)


@contextmanager
def watching(*arguments):
    watch = Watch(*arguments)
    try:
        yield watch
    finally:
        watch.process.kill()
        watch.process.wait()


def test_each_save_is_checked_whatever_is_wrong_with_it(softclip):
    report = softclip.path / "report.json"
    with watching(softclip.path, "--quick", "--json", report) as watch:
        assert "softclip: PASSED" in watch.until()
        plant(softclip, "y[i] = in[i];")
        assert "FAIL forward" in watch.until()
        assert not json.loads(report.read_text())["passed"]
        edit(softclip, "softclip_kernel.cc", "y[i] = in[i];", "y[i] = nonsense;")
        assert "nonsense" in watch.until()
        edit(softclip, "op.yaml", "dtypes:", "dtyps:")
        assert "error: " in watch.until()
        edit(softclip, "op.yaml", "dtyps:", "dtypes:")
        assert "nonsense" in watch.until()

        # As vim saves: a swap file, then a new file that is moved over the old one.
        kernel = file_of(softclip, "softclip_kernel.cc")
        fresh = kernel.with_name(".softclip_kernel.cc.swp")
        fresh.write_text(kernel.read_text().replace("y[i] = nonsense;", FORMULA))
        fresh.replace(kernel)
        assert "softclip: PASSED" in watch.until()
        assert json.loads(report.read_text())["passed"]
        watch.stop()


def test_a_save_or_a_stop_ends_a_full_check_that_is_under_way(softclip):
    with watching(softclip.path) as watch:
        watch.until("The full one follows")
        plant(softclip, "y[i] = in[i];")
        text = watch.until()
        assert "FAILED (quick check" in text
        assert "PASSED" not in text
        edit(softclip, "softclip_kernel.cc", "y[i] = in[i];", FORMULA)
        assert "PASSED (full check" in watch.until()
        plant(softclip, f"{FORMULA} // again")
        watch.until("The full one follows")
        watch.stop(signal.SIGTERM)


@pytest.mark.long
def test_only_the_folder_that_was_saved_is_checked_again(softclip, example):
    with watching(softclip.path, example("trace").path, "--quick") as watch:
        assert watch.until().count("PASSED") == 2
        file_of(softclip, "reference.py").touch()
        text = watch.until()
        assert "softclip: PASSED" in text
        assert "trace: " not in text


@pytest.mark.unit
def test_a_folder_that_is_not_there_is_not_waited_for(tmp_path):
    done = opkit("check", tmp_path / "nothing", "--watch", timeout=120)
    assert done.returncode == 2
    assert "is not a folder" in done.stderr
