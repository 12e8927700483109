"""A full check gives one report, however many cores judge its cases."""

import json
import os
import threading
import time
from contextlib import closing, contextmanager, suppress

import numpy as np
import psutil
import pytest

from folders import FORMULA, edit, failed_checks, plant
from opkit import OpkitError
from opkit.base.machine import available_memory, core_count, job_count
from opkit.base.writing import write_if_changed
from opkit.run.host.fork_server import ServerConfig, server_for
from opkit.run.host.handle import Worker
from opkit.run.host.pool import Pool
from opkit.run.host.server_configs import server_for_reference

needs_cores = pytest.mark.skipif(core_count() < 2, reason="needs two cores")
CRASH = "*static_cast<volatile T*>(nullptr) = 1;"
CASES = [{"x": np.linspace(-1, 1, size, dtype="float32")} for size in range(1, 61)]


@contextmanager
def one_core():
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def judges():
    found = []
    for server in psutil.Process().children():
        with suppress(psutil.Error):
            if "opkit.check.parallel" in " ".join(server.cmdline()):
                found += server.children()
    return found


@contextmanager
def watching_judges(action=lambda judge: None):
    """Gives the set of the judges that were seen, each of which is passed to `action` once."""
    seen, done = set(judges()), threading.Event()
    earlier = set(seen)

    def watch():
        while not done.wait(0.005):
            for judge in set(judges()) - seen:
                seen.add(judge)
                action(judge)

    thread = threading.Thread(target=watch)
    thread.start()
    try:
        yield seen
    finally:
        done.set()
        thread.join()
        seen -= earlier


@needs_cores
@pytest.mark.once
@pytest.mark.parametrize(
    ("code", "passes"),
    [
        (f"if (x.numel() % 17 == 0) {{ {CRASH} }} {FORMULA} if (i == 40) y[i] = 0;", False),
        (FORMULA, True),
        (CRASH, False),
        (f"if (x.numel() > 20) {{ {CRASH} }} {FORMULA}", False),
        (f"if (x.numel() > 30) for (volatile int k = 0;;) k = 1; {FORMULA}", False),
    ],
    ids=["some faults", "right", "always crashes", "often crashes", "hangs"],
)
def test_given_cases_have_one_report(softclip, code, passes):
    plant(softclip, code)
    options = {"cases": CASES, "targets": ["cpu"], "timeout": 2}
    with watching_judges() as seen:
        on_all = softclip.check(**options)
    with one_core(), watching_judges() as seen_on_one:
        on_one = softclip.check(**options)
    assert len(seen) >= 2
    assert not seen_on_one
    assert on_all.passed == passes
    assert json.loads(on_all.to_json()) == json.loads(on_one.to_json())


@needs_cores
def test_the_whole_checklist_has_one_report(softclip):
    plant(softclip, f"{FORMULA}\n if (x.numel() == 12345) y[i] = 0;")
    on_all = softclip.check()
    with one_core():
        on_one = softclip.check()
    assert on_all.passed
    assert "this condition is never true" in str(on_all)
    assert json.loads(on_all.to_json()) == json.loads(on_one.to_json())


@needs_cores
def test_no_case_is_lost_with_a_judge(softclip):
    expected = softclip.check(cases=CASES).results
    with watching_judges(psutil.Process.kill) as killed:
        assert softclip.check(cases=CASES).results == expected
    assert killed


@needs_cores
def test_a_fault_of_the_reference_comes_back_from_a_judge(softclip):
    fault = "    if np.prod(x.shape) == 50:\n        import os; os._exit(3)\n    if not limit"
    edit(softclip, "reference.py", "    if not limit", fault)
    with pytest.raises(OpkitError, match="numpy_reference ended its process"):
        softclip.check(cases=CASES, targets=["cpu"])


def test_what_each_run_of_a_batch_printed_stays_with_it(softclip):
    plant(softclip, f'if (!i) std::printf("size %d.", int(x.numel())); {FORMULA} y[i] += i == 6;')
    report = softclip.check(cases=CASES[:9], quick=True)
    wrong = [each for each in report.results if each.check == "forward" and each.is_failure]
    assert [each.detail.rpartition("\n")[2] for each in wrong] == ["size 7.", "size 8.", "size 9."]


def test_a_crash_that_needs_earlier_runs_is_not_lost(softclip):
    plant(softclip, f"static int calls; if (!i && ++calls == 30) {{ {CRASH} }} {FORMULA}")
    report = softclip.check(quick=True)
    assert "SIGSEGV" in report.findings[0].detail


def test_other_cases_in_a_batch_do_not_hide_a_workspace_that_is_not_cleared(softclip):
    plant(
        softclip,
        "static std::vector<T> work; if (work.size() != x.numel()) work.assign(x.numel(), 0);"
        "y[i] = work[i] += std::tanh(in[i] / limit) * limit;",
    )
    assert failed_checks(softclip.check(cases=CASES[1:3], quick=True)) == {"repeatable"}


@pytest.mark.once
@pytest.mark.parametrize(
    "state",
    [
        "static const float kept = limit;",
        "static float last = limit; const float kept = last; if (i == 2) last = limit;",
    ],
    ids=["first call", "previous call"],
)
def test_judges_do_not_hide_what_is_kept_from_an_earlier_batch(softclip, state):
    plant(softclip, f"{state} y[i] = std::tanh(in[i] / kept) * kept;")
    cases = [CASES[2] | {"limit": limit} for limit in [1.0] * 12 + [6.0] * 12]
    assert "forward" in failed_checks(softclip.check(cases=cases, targets=["cpu"]))


@needs_cores
def test_a_check_outlasts_the_fork_server_of_its_judges_references(softclip):
    edit(softclip, "reference.py", "import torch", "import time, torch")
    edit(softclip, "reference.py", "    if not limit", "    time.sleep(0.005)\n    if not limit")
    expected = softclip.check(cases=CASES, targets=["cpu"]).results
    server = server_for(server_for_reference(b"torch"))

    def disturb(judge):
        time.sleep(0.1)
        server._process.kill()

    with watching_judges(disturb):
        assert softclip.check(cases=CASES, targets=["cpu"]).results == expected
    assert not server.is_alive


@pytest.mark.unit
def test_a_server_is_not_idle_while_it_is_shared():
    shared = ServerConfig(("json", "csv"))
    with closing(Worker(ServerConfig(("json",)), int, timeout=60, uses_servers=[shared])) as worker:
        worker.call(str)
        assert server_for(shared).idle_seconds == 0
    assert server_for(shared).idle_seconds > 0


@pytest.mark.unit
def test_memory_limits_the_jobs():
    assert job_count(available_memory() * 2) == 1
    assert job_count(1) == core_count()


@pytest.mark.unit
@pytest.mark.parametrize(
    ("groups", "files"),
    [
        ("0::/outer/inner", {"outer/cpu.max": "50000 100000\n", "outer/inner/cpu.max": "max 1\n"}),
        ("2:cpu,cpuacct:/", {"cpu/cpu.cfs_quota_us": "1000\n", "cpu/cpu.cfs_period_us": "1000\n"}),
    ],
)
def test_a_containers_quota_limits_the_cores(tmp_path, groups, files):
    write_if_changed(tmp_path / "proc/self/cgroup", groups)
    assert core_count(tmp_path) == len(os.sched_getaffinity(0))
    for name, text in files.items():
        write_if_changed(tmp_path / "sys/fs/cgroup" / name, text)
    assert core_count(tmp_path) == 1


def _halve(state, number):
    sum(range(10**6 * (number % 3 == 0)))
    if number < 0:
        raise OpkitError("negative")
    return number / 2


@pytest.mark.unit
def test_a_pool_answers_in_order_and_raises_in_turn():
    workers = [Worker(ServerConfig(("json",)), int, timeout=60) for _ in range(3)]
    answers = []
    with closing(Pool(workers)) as pool, pytest.raises(OpkitError, match="negative"):
        tasks = [*range(30), -1, 30]
        answers.extend(pool.answers(_halve, tasks, runs_alone=lambda task: task % 7 == 0))
    assert answers == [(number, number / 2) for number in range(30)]
    assert pool.unanswered[0] == -1
