import os
from pathlib import Path

import pytest

from opkit import OpkitError
from opkit.base.writing import write_together

pytestmark = pytest.mark.unit


def state(folder):
    return {
        path: path.is_file() and (path.read_bytes(), path.stat().st_mtime_ns, path.stat().st_mode)
        for path in folder.rglob("*")
    }


@pytest.fixture
def changes(tmp_path):
    for name in ("changed", "removed", "last"):
        (tmp_path / name).write_text("before")
        os.utime(tmp_path / name, (1, 1))
    (tmp_path / "changed").chmod(0o750)
    names = {"changed": "after", "removed": None, "new/deep/file": b"after", "last": "after"}
    return {tmp_path / name: content for name, content in names.items()}


def test_files_are_changed_made_and_removed_once(tmp_path, changes):
    assert write_together(changes) == list(changes)
    after = state(tmp_path)
    assert sorted(path.name for path in after) == ["changed", "deep", "file", "last", "new"]
    assert (tmp_path / "changed").stat().st_mode & 0o777 == 0o750
    assert write_together(changes) == []
    assert state(tmp_path) == after


def test_a_file_that_cannot_be_written_leaves_all_as_it_was(tmp_path, changes):
    before = state(tmp_path)
    with pytest.raises(OpkitError, match=r"below cannot be written: .*Nothing was changed"):
        write_together(changes | {tmp_path / "last/below": "text"})
    assert state(tmp_path) == before


def test_an_interrupt_among_the_renames_undoes_them(tmp_path, changes, monkeypatch):
    before, rename = state(tmp_path), Path.replace

    def interrupted_at_last(source, target):
        if target.name == "last":
            raise KeyboardInterrupt
        return rename(source, target)

    monkeypatch.setattr(Path, "replace", interrupted_at_last)
    with pytest.raises(KeyboardInterrupt):
        write_together(changes)
    assert state(tmp_path) == before


def test_a_link_is_written_through(tmp_path):
    (tmp_path / "real").write_text("before")
    (tmp_path / "link").symlink_to("real")
    write_together({tmp_path / "link": "after"})
    assert ((tmp_path / "link").is_symlink(), (tmp_path / "real").read_text()) == (True, "after")
