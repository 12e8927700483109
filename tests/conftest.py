import os
import shutil
import signal

import pytest
from hypothesis import settings

from folders import CUSTOM_EXAMPLES, EXAMPLES
from opkit import Op
from opkit.build.paddle_install import find_paddle_install

os.environ["OPKIT_LANGUAGE"] = "en"

# No test is timed, and the same examples are drawn on every run.
settings.register_profile("opkit", deadline=None, derandomize=True)
settings.load_profile("opkit")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Of a test that is marked `once`, only the first set of parameters is not `long`."""
    seen = set()
    for item in items:
        if item.get_closest_marker("once") and item.function in seen:
            item.add_marker("long")
        seen.add(item.function)


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory):
    """One for the whole run and all its processes, so that headers are precompiled once."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    os.environ.setdefault("OPKIT_CACHE", str(shared / "cache"))


@pytest.fixture(autouse=True)
def english(monkeypatch):
    """A form's choice of language would outlast its test."""
    monkeypatch.setenv("OPKIT_LANGUAGE", "en")


@pytest.fixture(scope="session", autouse=True)
def interruptible():
    """A shell starts a background job with SIGINT ignored, and several tests send one."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def example(tmp_path):
    """Makes a copy of an example op that the test may change. nvcc is slow, so by default it has
    no GPU kernels."""

    def copy(name, *, gpu=False):
        left_out = None if gpu else shutil.ignore_patterns("gpu")
        return Op(shutil.copytree(EXAMPLES / name, tmp_path / name, ignore=left_out))

    return copy


@pytest.fixture
def softclip(example):
    return example("softclip")


@pytest.fixture
def gated_silu(tmp_path):
    return Op(shutil.copytree(CUSTOM_EXAMPLES / "gated_silu", tmp_path / "gated_silu"))


@pytest.fixture
def token_penalty(tmp_path):
    return Op(shutil.copytree(CUSTOM_EXAMPLES / "token_penalty", tmp_path / "token_penalty"))


@pytest.fixture(scope="session")
def bare_wheel(tmp_path_factory):
    """A folder for OPKIT_PADDLE_DIR with the headers and libcommon alone."""
    wheel, folder = find_paddle_install(), tmp_path_factory.mktemp("bare")
    (folder / "libs").mkdir()
    (folder / "include").symlink_to(wheel.include)
    shutil.copy(wheel.libraries[-1], folder / "libs")
    return folder
