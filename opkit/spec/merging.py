"""Carrying a change of what is derived over to an op.yaml that was also written by hand."""

import copy
from typing import Any


def merge(base: Any, before: Any, after: Any) -> Any:
    """Apply to `base` the change from `before` to `after`. `None` stands for an absent key."""
    if before == after:
        return base
    if all(isinstance(value, dict) for value in (base, before, after)):
        merged = {
            key: merge(base.get(key), before.get(key), after.get(key)) for key in base | after
        }
        return {key: value for key, value in merged.items() if value is not None}
    if all(isinstance(v, list) and v and isinstance(v[0], dict) for v in (base, before, after)):
        # Entries beyond those that a draft derives stay, as long as what leads to them does.
        more = after[len(before) :] if len(before) != len(after) else base[len(before) :]
        return [*map(merge, base, before, after), *more]
    return copy.deepcopy(after)


def take_over(merged: Any, derived: Any, key: tuple[str | int, ...]) -> bool:
    """Replace one key of an entry by the derived one. Return whether that changed anything."""
    if key[:1] == ("forward",) and len(key) > 1:
        ours, theirs, name = merged["forward"], derived["forward"], key[1]
    elif (
        key[:1] == ("backward",) and len(key) > 2 and key[1] in range(len(derived.get(key[0], ())))
    ):
        ours, theirs, name = merged["backward"][key[1]], derived["backward"][key[1]], key[2]
    else:
        return False
    if ours.get(name) == theirs.get(name):
        return False
    ours.pop(name, None)
    if name in theirs:
        ours[name] = theirs[name]
    return True
