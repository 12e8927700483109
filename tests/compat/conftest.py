import shutil
from pathlib import Path

import pytest

from opkit.build.compiler import find_compiler
from opkit.compat.googletest import HOW_TO_INSTALL, find_googletest


@pytest.fixture
def files(tmp_path):
    """A copy of the C++ tests, at a path that must be quoted wherever it goes."""
    return Path(shutil.copytree(Path(__file__).parent / "files", tmp_path / "算子 it's $a #1"))


@pytest.fixture(params=["g++", "clang"])
def compiler(request, monkeypatch):
    monkeypatch.delenv("CXX", raising=False)
    is_clang = find_compiler().is_clang
    if request.param == "g++" and is_clang and shutil.which("g++"):
        monkeypatch.setenv("CXX", "g++")
    elif is_clang != (request.param == "clang"):
        pytest.skip(f"{request.param} is not installed")


@pytest.fixture
def googletest():
    if not find_googletest():
        pytest.skip(f"googletest was not found. {HOW_TO_INSTALL}")


@pytest.fixture
def stand_in(monkeypatch):
    monkeypatch.setenv("OPKIT_GTEST_DIR", "none")


@pytest.fixture
def checkout(tmp_path):
    """As much of PaddleCppAPITest's layout as the kit looks for."""
    root = tmp_path / "checkout"
    (root / "test/ATen/ops").mkdir(parents=True)
    (root / "src").mkdir()
    (root / "src/file_manager.h").write_text("#error the kit is to use its own\n")
    return root
