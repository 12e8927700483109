import os
import signal
from contextlib import closing

import psutil
import pytest

from folders import FORMULA, edit, finding_of, plant
from opkit.run.host.fork_server import ServerConfig, server_for, stop_idle_servers
from opkit.run.host.handle import Worker


@pytest.mark.once
@pytest.mark.parametrize(
    "options", [{"quick": True}, {"targets": ["paddle"]}], ids=["cpu", "paddle"]
)
@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("*static_cast<volatile T*>(nullptr) = 1;", "SIGSEGV"),
        ("std::abort();", "SIGABRT"),
        ("for (volatile int k = 0;;) k = 1;", "did not finish in 2 s"),
    ],
)
def test_a_crash_or_a_hang_is_a_finding_with_its_case_and_line(softclip, options, code, words):
    place = plant(softclip, f"if (x.dims().size() == 0 && i == 0) {{ {code} }} {FORMULA}")
    report = softclip.check(timeout=2, **options)
    finding = finding_of(report, "forward")
    assert finding.status == "crash"
    assert words in finding.detail
    assert place in finding.detail
    assert "shape []" in finding.input
    assert any(result.check == "backward" and result.status == "pass" for result in report.results)


def test_what_a_kernel_printed_before_it_exited_is_shown(softclip):
    plant(softclip, 'std::printf("reached %d", 7); std::exit(0);')
    detail = finding_of(softclip.check(quick=True), "forward").detail
    assert "exited with status 0" in detail
    assert "reached 7" in detail


def test_a_crash_while_loading_fails_the_build(softclip):
    edit(
        softclip, "softclip_kernel.cc", "namespace phi {", "int k = (abort(), 0);\nnamespace phi {"
    )
    assert "SIGABRT" in finding_of(softclip.check(quick=True), "build").detail


def test_killed_fork_servers_are_replaced(softclip):
    assert softclip.check(quick=True).passed
    servers = [
        c for c in psutil.Process().children() if "opkit.run.worker.server" in " ".join(c.cmdline())
    ]
    assert len(servers) >= 2
    for server in servers:
        os.kill(server.pid, signal.SIGKILL)
        os.waitid(os.P_PID, server.pid, os.WEXITED | os.WNOWAIT)
    assert softclip.check(quick=True).passed


def test_torch_and_paddle_are_in_different_processes(softclip):
    edit(
        softclip,
        "reference.py",
        "import torch",
        "import sys, torch\nassert 'paddle' not in sys.modules",
    )
    assert softclip.check(quick=True).passed


@pytest.mark.long
@pytest.mark.parametrize(
    ("code", "check", "words"),
    [
        ("std::vector<T> v(3); y[i] = v.data()[3];", "bounds", "heap-buffer-overflow"),
        (f"int k = 2147483647; k += int(i); {FORMULA}", "forward", "signed integer overflow"),
    ],
)
def test_sanitizers_find_what_guards_cannot(softclip, code, check, words):
    place = plant(softclip, code)
    detail = finding_of(softclip.check(quick=True, sanitize=True), check).detail
    assert words in detail
    assert place in detail


@pytest.mark.long
def test_a_sound_op_passes_under_sanitizers(softclip):
    report = softclip.check(sanitize=True)
    assert report.passed, report


def test_a_server_is_stopped_only_when_idle_and_comes_back():
    flavour = ServerConfig(("json",))
    with closing(Worker(flavour, int, timeout=60)) as worker:
        assert worker.call(str) == "0"
        server = server_for(flavour)
        stop_idle_servers(0)
        assert server.is_alive
    stop_idle_servers(0)
    assert not server.is_alive
    with closing(Worker(flavour, int, timeout=60)) as worker:
        assert worker.call(str) == "0"
