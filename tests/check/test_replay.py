from dataclasses import replace

import pytest

from folders import ROOT, edit
from opkit.base import cache
from opkit.base.files import digest
from opkit.check import replay
from opkit.check.cases.checklist import Checklist
from opkit.run.tensors import TensorRef
from opkit.spec.folder import OpFolder

RELEASED = ROOT / "tests/released"


@pytest.fixture
def trace(example):
    return example("trace")


def first_case(folder, seed=0):
    checklist = Checklist(folder.spec, "float32", seed)
    return checklist.draw(next(checklist.full()))


def test_a_failure_comes_back_once_as_it_was_before_prepare(trace):
    folder = OpFolder.open(trace.path)
    old, new = first_case(folder), first_case(folder, seed=1)
    replay.remember(folder, [old])
    replay.remember(folder, [replace(new, args={}, unprepared=new.args), old])
    recalled = replay.recall(folder)
    assert [(c.in_full(), c.axes, c.seed) for c in recalled] == [
        (c.in_full(), c.axes, c.seed) for c in (new, old)
    ]


def test_another_signature_starts_afresh(trace):
    replay.remember(OpFolder.open(trace.path), [first_case(OpFolder.open(trace.path))])
    edit(trace, "op.yaml", "offset = 0", "offset = 1")
    assert replay.recall(OpFolder.open(trace.path)) == []


@pytest.fixture
def old_entry(trace):
    """Where the first release kept the failures of this folder."""
    described = (RELEASED / "cb61374-failures.key").read_text().strip()
    return cache.lease("failures", digest(str(trace.path), described))


def test_the_failures_that_the_first_release_kept_are_replayed_and_kept(trace, old_entry):
    old_entry.write_bytes((RELEASED / "cb61374-failures.pickle").read_bytes())
    folder = OpFolder.open(trace.path)
    (case,) = replay.recall(folder)
    assert len(case.axes[TensorRef("x")]) == case.args["x"].ndim
    replay.remember(folder, [first_case(folder, seed=1)])
    assert [each.in_full() for each in replay.recall(folder)][1:] == [case.in_full()]


def test_a_damaged_entry_replays_nothing(trace, old_entry):
    old_entry.write_bytes((RELEASED / "cb61374-failures.pickle").read_bytes()[:200])
    assert replay.recall(OpFolder.open(trace.path)) == []
