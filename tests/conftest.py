import os
import shutil

import pytest

from folders import EXAMPLES
from opkit import Op


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory):
    """One for the whole run and all its processes, so that headers are precompiled once."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    os.environ.setdefault("OPKIT_CACHE", str(shared / "cache"))


@pytest.fixture
def example(tmp_path):
    """Makes a copy of an example op that the test may change."""
    return lambda name: Op(shutil.copytree(EXAMPLES / name, tmp_path / name))


@pytest.fixture
def softclip(example):
    return example("softclip")
