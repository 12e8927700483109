"""The lines of the user's source to read first, for a failure that names none of its own."""

import re
from collections.abc import Iterator

from opkit.build.builder import Build
from opkit.build.places import locate
from opkit.build.staging import Sources
from opkit.check.result import Verdict
from opkit.emit.cpp_source import find_functions, line_at
from opkit.emit.signatures import kernel_signature
from opkit.emit.stores import find_stores
from opkit.run.calls import name_of
from opkit.run.crash import source_line
from opkit.spec.entry import Entry
from opkit.spec.folder import INFER_META, KERNELS, Backend

_MOST_LINES = 3
_SETTERS = {"shape": "dims", "dtype": "dtype", "infermeta": "dims|dtype", "refusal": None}
"""The checks that InferMeta answers for, with what the deciding call in it sets."""
_ORDERS = {"backward": 1, "frozen_input": 1, "unused_output": 1, "second_order": 2}


def suspect_lines(build: Build, check: str, verdict: Verdict) -> str:
    """Empty if the verdict has its own place, or the code is not the folder's."""
    sources, backend = build.sources, build.platform.backend
    if any(f"{name}:" in verdict.detail for name in sources.files):
        return ""
    if place := source_line(build, verdict.throw_site):
        return place
    spec, name = sources.folder.spec, verdict.errors.name if verdict.errors else ""
    is_backward = "the gradient of " in name or verdict.detail.startswith(("backward", "in back"))
    order = _ORDERS.get(check, int(is_backward))
    if order >= len(spec.entries):
        return ""
    entry, label = spec.entries[order], name_of(name.rpartition(" ")[2])
    of = spec.derivatives[order - 1].gradient_of if order else {}
    outputs = [each.name for each in entry.output if of.get(each.name, each.name) == label]
    places = list(_in_infer_meta(sources, entry, _SETTERS[check])) if check in _SETTERS else []
    places = places or _in_kernel(sources, backend, entry, outputs)
    return "\n".join(locate(sources.folder.path, *place) for place in places[-_MOST_LINES:])


def _in_infer_meta(sources: Sources, entry: Entry, setter: str | None) -> Iterator[tuple[str, int]]:
    text = sources.texts.get(INFER_META, "")
    for function in find_functions(text):
        if entry.infer_meta and function.name == entry.infer_meta.func and function.body_span:
            pattern = re.compile(rf"->(?:set|share)_(?:meta|{setter})\b")
            calls = pattern.finditer(text, *function.body_span) if setter else ()
            lines = [line_at(text, call.start()) for call in calls] or [function.line]
            yield from ((INFER_META, line) for line in lines)


def _in_kernel(
    sources: Sources, backend: Backend, entry: Entry, outputs: list[str]
) -> list[tuple[str, int]]:
    if entry.kernel is None:
        return []
    other = f"{KERNELS}/{'cpu' if backend == 'GPU' else 'gpu'}/"
    texts = {name: text for name, text in sources.texts.items() if not name.startswith(other)}
    registered = {each.kernel: each.function for _, each in sources.registrations(backend)}
    wanted = registered.get(entry.kernel.name, kernel_signature(entry).function).rpartition("::")[2]
    for file, text in texts.items():
        for function in find_functions(text):
            if function.name == wanted and function.body_span:
                # By position, as the user may call the parameters anything.
                own = zip(entry.output[::-1], function.parameters[::-1], strict=False)
                names = [each.name for output, each in own if output.name in outputs and each.name]
                stores = [place for name in names for place in find_stores(texts, wanted, name)]
                return stores or [(file, function.line)]
    return []
