"""Giving an op an InferMeta function of its own, once the shared one no longer fits the others."""

import re
from dataclasses import dataclass, replace

from opkit.base.messages import Message, listed
from opkit.source.overloads import overloads_in
from opkit.spec.grammar import camel_case
from opkit.spec.op_spec import OpSpec
from opkit.upstream.export.op.definition_users import can_call_infer_meta
from opkit.upstream.export.op.search import TreeSearch
from opkit.upstream.export.subject import Subject
from opkit.upstream.notes import Note


@dataclass(frozen=True)
class Unshared:
    """The op and its infermeta.cc, under the names that they get in the checkout."""

    subject: Subject
    text: str
    notes: tuple[Note, ...] = ()


def unshare_infer_meta(subject: Subject, text: str, search: TreeSearch) -> Unshared:
    """Rename each adopted function whose parameters have changed, and that other ops still use."""
    origin, notes = subject.origin, []
    if origin is None:
        return Unshared(subject, text)
    renamed: dict[str, str] = {}
    for entry in subject.spec.entries:
        function = entry.infer_meta.func if entry.infer_meta else ""
        own = f"{camel_case(entry.name)}InferMeta"
        if function not in origin.definitions or function == own or function in renamed:
            continue
        overloads = overloads_in(text, function)
        upstreams = overloads_in(
            search.tree.original(origin.definitions[function].path) or "", function
        )
        if [each.types for each in overloads] == [each.types for each in upstreams]:
            continue
        others = [
            found.slot.name
            for found in search.entries_naming(function)
            if found.slot.name not in origin.entries or "sparse" in found.slot.path
            if not can_call_infer_meta(found.entry, overloads)
        ]
        if others:
            renamed[function] = own
            note = Message(
                "{function} stays as it is for {others}. Yours is exported as {own}.",
                function=function,
                others=listed(others),
                own=own,
            )
            notes.append(Note(note))
    if not renamed:
        return Unshared(subject, text)
    data = subject.spec.to_dict()
    for each in [data["forward"], *data.get("backward", [])]:
        if infer_meta := each.get("infer_meta"):
            infer_meta["func"] = renamed.get(infer_meta["func"], infer_meta["func"])
    folder = replace(subject.folder, spec=OpSpec.parse(data))
    text = re.sub(r"\w+", lambda word: renamed.get(word[0], word[0]), text)
    return Unshared(replace(subject, folder=folder), text, tuple(notes))
