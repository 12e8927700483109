"""Shrunk failures, kept in the cache so that the next check of that folder tries them first.

They are stored as dicts of plain values and arrays, so that no class of the kit's is named in them.
"""

import io
import pickle
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from opkit.base import cache
from opkit.base.files import digest
from opkit.base.messages import Message
from opkit.base.writing import write_if_changed
from opkit.check.cases.case import Case, CaseKind
from opkit.run.host.targets import Ability
from opkit.run.tensors import tensors_of
from opkit.spec.folder import OpFolder

_MOST_KEPT = 16
_LARGEST_KEPT = 2**16
"""A larger case would slow every quick check from then on."""
_FIELDS = ("dtype", "args", "validity", "seed", "is_structural", "has_unit_cotangents")


def recall(folder: OpFolder) -> list[Case]:
    """Return the remembered cases as they were before `prepare`, the newest first."""
    try:
        if (file := _file(folder)).exists():
            records = pickle.loads(file.read_bytes())
        else:
            records = _records_of_first_release(folder)
        cases = [_case_of(record) for record in records]
    except Exception:  # noqa: BLE001 - absent or damaged, it only means nothing is replayed
        return []
    return [case for case in cases if case.dtype in folder.spec.dtypes]


def remember(folder: OpFolder, failures: Sequence[Case]) -> None:
    # Whether an attribute may leave its default is for each check to ask the references anew.
    kept = [case for case in failures if case.size <= _LARGEST_KEPT and not case.off_default]
    if not kept:
        return
    fresh = [replace(case, args=case.unprepared or case.args) for case in kept]
    distinct = {(case.dtype, case.in_full()): case for case in fresh + recall(folder)}
    records = [_record_of(case) for case in distinct.values()]
    write_if_changed(_file(folder), pickle.dumps(records[:_MOST_KEPT]))


def _key_parts(folder: OpFolder) -> tuple[str, str]:
    """Another signature, or another idea of what is valid, starts afresh."""
    spec = folder.spec
    return str(folder.path), repr((spec.forward.args, spec.forward.optional, spec.cases))


def _file(folder: OpFolder) -> Path:
    shapes = [str(dim) for domain in folder.spec.cases.values() for dim in domain.shape or ()]
    return cache.lease("failures", digest(*_key_parts(folder), "records", *shapes))


def _record_of(case: Case) -> dict[str, Any]:
    axes = {str(ref): names for ref, names in case.axes.items()}
    needs = case.needs.name if case.needs else None
    others = {"axes": axes, "needs": needs, "frozen": case.frozen}
    return {name: getattr(case, name) for name in _FIELDS} | others


def _case_of(record: dict[str, Any]) -> Case:
    stored = record["axes"]
    axes = {ref: stored[str(ref)] for ref in tensors_of(record["args"]) if str(ref) in stored}
    fields = {name: record[name] for name in _FIELDS} | {"frozen": record.get("frozen", ())}
    needs = Ability[record["needs"]] if record.get("needs") else None
    return Case(CaseKind.SHRUNK, Message("replayed"), axes=axes, needs=needs, **fields)


class _OldCase:
    """Stands for the class that the first release pickled, whose fields are those of a record."""


class _OldUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("opkit.check.case", "Case"):
            return _OldCase
        return super().find_class(module, name)


def _records_of_first_release(folder: OpFolder) -> list[dict[str, Any]]:
    content = cache.place_of("failures", digest(*_key_parts(folder))).read_bytes()
    return [vars(case) for case in _OldUnpickler(io.BytesIO(content)).load()]
