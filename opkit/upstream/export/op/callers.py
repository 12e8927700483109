"""For an adopted op whose signature has changed: who else must follow."""

import re
from collections.abc import Collection, Iterator

from opkit.emit.signatures import infer_meta_signature, kernel_signature
from opkit.spec.entry import Entry
from opkit.spec.grammar import camel_case
from opkit.upstream.checkout import Checkout
from opkit.upstream.export.op.entries import parse_entry
from opkit.upstream.export.subject import Subject
from opkit.upstream.notes import Note
from opkit.upstream.slots import YamlItem
from opkit.upstream.tree import Tree

_KINDS = {
    "XPU": "/xpu/",
    "oneDNN": "/onednn/",
    "symbolic shapes": "/infer_symbolic_shape/",
    "Python": "python/paddle/",
    "others": "",
}
_SEARCHED = ("paddle", "**/*.cc"), ("paddle", "**/*.cu"), ("paddle", "**/*.h")
_SEARCHED_TOO = ("paddle", "**/*.yaml"), ("python/paddle", "**/*.py")
_MOST_LISTED = 12


def callers_to_mend(
    subject: Subject, checkout: Checkout, tree: Tree, exported: Collection[str]
) -> Iterator[Note]:
    """`exported` are the files that the folder itself brings up to date."""
    changed = list(_changed_entries(subject, tree))
    if not changed:
        return
    pattern = re.compile("|".join(each for entry in changed for each in _uses_of(entry)))
    found: dict[str, list[tuple[str, int]]] = {kind: [] for kind in _KINDS}
    for folder, names in (*_SEARCHED, *_SEARCHED_TOO):
        for path in checkout.paths(folder, names):
            if path not in exported and (match := pattern.search(text := checkout.read(path))):
                kind = next(kind for kind, part in _KINDS.items() if part in path)
                found[kind].append((path, text.count("\n", 0, match.start()) + 1))
    lines = [
        f"\n{kind}: {', '.join(f'{path}:{line}' for path, line in places[:_MOST_LISTED])}"
        + ", and more" * (len(places) > _MOST_LISTED)
        for kind, places in found.items()
        if places
    ]
    names = " and ".join(entry.name for entry in changed)
    callers = (
        f"These use it, and were not changed:{''.join(lines)}" if lines else "No caller was found."
    )
    listed = [place for places in found.values() for place in places[:_MOST_LISTED]]
    files = tuple(checkout.root / path for path, _ in listed)
    yield Note(f"The signature of {names} has changed. {callers}", files)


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
    name, camel = entry.name, camel_case(entry.name)
    yield rf"_C_ops\.{name}_?\(|\b{name}_ad_func\(|\b{camel}_?OpInferSymbolicShape\b"
    yield rf"OP_SAME_OPERANDS_AND_RESULT\({camel}_?\)|dialect::(?:{camel}_?Op\b|{name}\()"
    yield rf"invoke *: *{name}\(|- op *: *{name}\b"
    if entry.kernel:
        yield rf"\b{kernel_signature(entry).function}\b|REGISTER_KERNEL\(\s*{entry.kernel.name},"
    if entry.infer_meta and entry.infer_meta.func.startswith(camel):
        yield rf"\b{entry.infer_meta.func}\b"
