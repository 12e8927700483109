"""The op's entries as ops.yaml and backward.yaml spell them."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import yaml

from opkit.spec.document import parse_value
from opkit.spec.entry import Entry, ForwardEntry
from opkit.spec.op_spec import OpSpec
from opkit.upstream.checkout import Checkout, YamlEntry, backward_file
from opkit.upstream.export.subject import Subject
from opkit.upstream.slots import Piece, YamlItem
from opkit.upstream.tree import Tree


def entry_pieces(
    subject: Subject, checkout: Checkout, tree: Tree, *, interfaces: Sequence[str] = ()
) -> Iterator[Piece]:
    """`interfaces` are those that the export implements for a new op."""
    adopted = subject.origin.entries if subject.origin else {}
    left_behind = subject.origin.left_behind if subject.origin else {}
    forward_file = adopted[subject.name].path if adopted else checkout.ops_yaml
    for entry in subject.spec.defined_entries:
        if entry.name in adopted:
            slot = YamlItem(adopted[entry.name].path, entry.name)
            if left_behind and not entry.backward and entry.name == list(adopted)[-1]:
                entry = replace(entry, backward=next(iter(left_behind)))
            yield Piece(slot, updated_text(slot, slot.read(tree), entry))
        elif isinstance(entry, ForwardEntry):
            implied: dict[str, Any] = {
                "interfaces": tuple(dict.fromkeys([*entry.interfaces, *interfaces])),
                "traits": _traits(subject.spec, tree.read(forward_file)),
            }
            text = entry_text(replace(entry, **{k: v for k, v in implied.items() if v}))
            yield Piece(YamlItem(forward_file, entry.name), text)
        else:
            yield Piece(YamlItem(backward_file(forward_file), entry.name), entry_text(entry))


def entry_text(entry: Entry) -> str:
    data: dict[str, Any] = entry.to_dict()
    # Upstream's two generators fill in an omitted `param` differently, unless both are omitted.
    if entry.kernel and entry.kernel.param and entry.infer_meta and not entry.infer_meta.param:
        data["infer_meta"]["param"] = list(entry.params_of(entry.infer_meta))
    return _joined([_key_text(key, value) for key, value in data.items()])


def parse_entry(slot: YamlItem, text: str, like: Entry) -> Entry:
    return type(like).parse(parse_value(YamlEntry(slot.name, slot.path, text).mapping, str(slot)))


def _traits(spec: OpSpec, ops_yaml: str) -> tuple[str, ...]:
    """Return the op's traits, with those that the static graph needs and this revision has."""
    implied: dict[str, Any] = {
        # Without it, two calls with the same inputs may be merged into one.
        "pir::SideEffectTrait": spec.random,
        # Without it, taking any gradient behind the op raises "has no grad op".
        "paddle::dialect::ForwardOnlyTrait": not spec.forward.backward,
    }
    needed = [trait for trait, applies in implied.items() if applies and trait in ops_yaml]
    return tuple(dict.fromkeys([*spec.forward.traits, *needed]))


def updated_text(slot: YamlItem, text: str | None, entry: Entry) -> str:
    """Return upstream's text of an entry, with only the keys that differ rewritten."""
    if text is None:
        return entry_text(entry)
    old, new = parse_entry(slot, text, entry).to_dict(), entry.to_dict()
    blocks = []
    for block in re.split(r"\n(?=  \w)", f"  {text[1:].lstrip()}"):
        key = block.partition(":")[0].strip()
        if old.get(key) == new.get(key):
            blocks.append(block)
        elif key in new:
            blocks.append(_key_text(key, new[key]))
    blocks += [_key_text(key, value) for key, value in new.items() if key not in old]
    return text if old == new else _joined(blocks)


def _joined(blocks: list[str]) -> str:
    return "- " + "\n".join(blocks).lstrip()


def _key_text(key: str, value: Any, indent: str = "  ") -> str:
    if isinstance(value, dict):
        inner = (_key_text(name, each, f"{indent}  ") for name, each in value.items())
        return "\n".join([f"{indent}{key} :", *inner])
    if isinstance(value, list):
        return f"{indent}{key} : [{', '.join(_scalar(each, '[{}]') for each in value)}]"
    return f"{indent}{key} : {_scalar(value, '- {}')}"


def _scalar(value: Any, setting: str) -> str:
    """Return a value without quotes, as upstream's are, unless it would then be read otherwise.

    `setting` is the YAML list, of flow or of block style, in which that is tried.
    """
    try:
        is_safe = isinstance(value, str) and yaml.safe_load(setting.format(value)) == [value]
    except yaml.YAMLError:
        is_safe = False
    return value if is_safe else json.dumps(value, ensure_ascii=False)
