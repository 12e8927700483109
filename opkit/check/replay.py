"""Shrunk failures, kept in the cache so that the next check of that folder tries them first."""

import pickle
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from opkit import cache
from opkit.check.case import Case
from opkit.files import digest, write_if_changed
from opkit.spec.folder import OpFolder

_MOST_KEPT = 16


def _file(folder: OpFolder) -> Path:
    """Another signature, or another idea of what is valid, starts afresh."""
    spec = folder.spec
    key = digest(str(folder.path), repr((spec.forward.args, spec.forward.optional, spec.cases)))
    return cache.lease("failures", key)


def recall(folder: OpFolder) -> list[Case]:
    """As they were before `prepare`."""
    try:
        cases = pickle.loads(_file(folder).read_bytes())
    except Exception:  # noqa: BLE001 - absent or damaged, it only means nothing is replayed
        return []
    return [case for case in cases if case.dtype in folder.spec.dtypes]


def remember(folder: OpFolder, failures: Sequence[Case]) -> None:
    fresh = [
        replace(case, title="replayed", args=case.unprepared or case.args, unprepared=None)
        for case in failures
    ]
    distinct = {(case.dtype, case.in_full()): case for case in fresh + recall(folder)}
    if fresh:
        write_if_changed(_file(folder), pickle.dumps(list(distinct.values())[:_MOST_KEPT]))
