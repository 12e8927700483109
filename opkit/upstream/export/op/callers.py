"""For an adopted op whose signature has changed: who else must follow."""

import re
from collections.abc import Collection, Iterator

from opkit.base.messages import Message, joined, lines, listed
from opkit.emit.signatures import infer_meta_signature, kernel_signature
from opkit.source.spans import line_at
from opkit.spec.entry import Entry
from opkit.spec.grammar import camel_case
from opkit.upstream.checkout import Checkout
from opkit.upstream.export.op.entries import parse_entry
from opkit.upstream.export.subject import Subject
from opkit.upstream.notes import Note
from opkit.upstream.slots import YamlItem
from opkit.upstream.tree import Tree

_GROUPS = {
    "/xpu/": "XPU",
    "/onednn/": "oneDNN",
    "/infer_symbolic_shape/": Message("symbolic shapes"),
    "python/paddle/": "Python",
    "": Message("others"),
}
"""The label of each group of callers, by a part of their paths. The first that fits counts."""
_SEARCHED = (
    ("paddle", "**/*.cc"),
    ("paddle", "**/*.cu"),
    ("paddle", "**/*.h"),
    ("paddle", "**/*.yaml"),
    ("python/paddle", "**/*.py"),
)
_MOST_LISTED = 12


def callers_to_mend(
    subject: Subject, checkout: Checkout, tree: Tree, exported: Collection[str]
) -> Iterator[Note]:
    """Yield a note that lists the callers, if any signature has changed.

    `exported` are the files that the folder itself brings up to date.
    """
    changed = list(_changed_entries(subject, tree))
    if not changed:
        return
    rows, files = [], []
    for label, places in _find_callers(changed, checkout, exported):
        shown = places[:_MOST_LISTED]
        files += [checkout.root / path for path, _ in shown]
        callers = listed(f"{path}:{line}" for path, line in shown)
        if len(places) > len(shown):
            rows.append(Message("{group}: {callers}, and more", group=label, callers=callers))
        else:
            rows.append(Message("{group}: {callers}", group=label, callers=callers))
    ops = joined(Message(" and "), [entry.name for entry in changed])
    if rows:
        text = Message(
            "The signature of {ops} has changed. These use it, and were not changed:\n{callers}",
            ops=ops,
            callers=lines(*rows),
        )
    else:
        text = Message("The signature of {ops} has changed. No caller was found.", ops=ops)
    yield Note(text, tuple(files))


def _find_callers(
    entries: list[Entry], checkout: Checkout, exported: Collection[str]
) -> list[tuple[str, list[tuple[str, int]]]]:
    """Return the label of each group that has callers, with the first use in each of its files."""
    pattern = re.compile("|".join(each for entry in entries for each in _uses_of(entry)))
    found: dict[str, list[tuple[str, int]]] = {part: [] for part in _GROUPS}
    for folder, names in _SEARCHED:
        for path in checkout.paths(folder, names):
            if path in exported:
                continue
            text = checkout.read(path)
            if match := pattern.search(text):
                part = next(part for part in _GROUPS if part in path)
                found[part].append((path, line_at(text, match.start())))
    return [(_GROUPS[part], places) for part, places in found.items() if places]


def _changed_entries(subject: Subject, tree: Tree) -> Iterator[Entry]:
    for entry in subject.spec.entries:
        if subject.origin and (piece := subject.origin.entries.get(entry.name)):
            slot, text = YamlItem(piece.path, entry.name), tree.committed(piece.path) or ""
            if span := slot.find(text):
                old = parse_entry(slot, text[slice(*span)], entry)
                if _signatures(old) != _signatures(entry):
                    yield entry


def _signatures(entry: Entry) -> object:
    kernel = entry.kernel and kernel_signature(entry)
    return entry.args, entry.output, kernel, entry.infer_meta and infer_meta_signature(entry)


def _uses_of(entry: Entry) -> Iterator[str]:
    """Yield patterns for the ways in which C++, YAML and Python refer to an entry."""
    name, camel = entry.name, camel_case(entry.name)
    yield rf"_C_ops\.{name}_?\(|\b{name}_ad_func\(|\b{camel}_?OpInferSymbolicShape\b"
    yield rf"OP_SAME_OPERANDS_AND_RESULT\({camel}_?\)|dialect::(?:{camel}_?Op\b|{name}\()"
    yield rf"invoke *: *{name}\(|- op *: *{name}\b"
    if entry.kernel:
        yield rf"\b{kernel_signature(entry).function}\b|REGISTER_KERNEL\(\s*{entry.kernel.name},"
    if entry.infer_meta and entry.infer_meta.func.startswith(camel):
        yield rf"\b{entry.infer_meta.func}\b"
