"""The uses of a C++ function or functor whose text has changed."""

import re
from collections.abc import Iterator, Sequence

from opkit.base.messages import Message
from opkit.emit.signatures import infer_meta_signature
from opkit.source.calls import calls_of
from opkit.source.cpp import code_of
from opkit.source.overloads import Overload, canonical_type, overloads_in
from opkit.source.spans import line_at
from opkit.spec.entry import Entry
from opkit.upstream.export.op.changes import ChangedDefinition
from opkit.upstream.export.op.search import CPP, TreeSearch, Use

_LIST_OF_NUMBERS = re.compile(r"vector<(int|int64_t|float|double|bool)>")


def uses_of_definition(change: ChangedDefinition, search: TreeSearch) -> Iterator[Use]:
    name = change.name
    texts = search.texts_with(name, CPP)
    overloads = {path: overloads_in(text, name) for path, text in texts.items()}
    is_shared = any(own and not path.endswith((".cc", ".cu")) for path, own in overloads.items())
    if not is_shared and any(overloads.values()):
        return  # No header has it, so another file's function of that name is its own.
    gone = {(each.function, each.types) for each in change.gone}
    current = [o for own in overloads.values() for o in own if (o.function, o.types) not in gone]
    is_removed = bool(gone) and not any(overloads.values())
    for path, text in texts.items():
        if match := re.search(rf"\b{name}\b", code_of(text)):
            problem = Message("this uses {name}, which is gone", name=name)
            yield Use(path, line_at(text, match.start()), problem if is_removed else "")
        for each in overloads[path]:
            if (each.function, each.types) in gone:
                yield Use(path, each.line, Message("{name} has its old parameters here", name=name))
        if not is_removed:
            yield from _broken_calls(path, text, change, current)
    for found in search.entries_naming(name):
        problem = Message("{op} calls {name} with its old arguments", op=found.slot.name, name=name)
        is_broken = bool(gone) and not can_call_infer_meta(found.entry, current)
        yield found.use(problem if is_broken else "")


def can_call_infer_meta(entry: Entry | None, overloads: Sequence[Overload]) -> bool:
    """Return whether an entry's arguments fit. A number converts, and a list of them does not."""
    if entry is None or entry.infer_meta is None:
        return False
    given = [canonical_type(each.type) for each in infer_meta_signature(entry).parameters]
    for overload in overloads:
        taken = [each for each in overload.types if "MetaConfig" not in each]
        if len(taken) == len(given) and not any(map(_are_unlike_lists, taken, given)):
            return True
    return False


def _are_unlike_lists(left: str, right: str) -> bool:
    elements = [*_LIST_OF_NUMBERS.findall(left), *_LIST_OF_NUMBERS.findall(right)]
    return len(set(elements)) > 1


def _broken_calls(
    path: str, text: str, change: ChangedDefinition, current: Sequence[Overload]
) -> Iterator[Use]:
    problem = Message("this calls {name} with its old arguments", name=change.name)
    for function in dict.fromkeys(each.function for each in change.gone):
        old = [each for each in change.gone if each.function == function]
        new = [each for each in current if each.function == function]
        for call in calls_of(text, change.name, function):
            was_right = any(each.accepts(call.count) for each in old)
            if was_right and not any(each.accepts(call.count) for each in new):
                yield Use(path, call.line, problem)
