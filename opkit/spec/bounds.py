"""The limits on op.yaml's size. They are tried on the parser's events, before anything is built."""

from contextlib import suppress

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.events import AliasEvent, CollectionEndEvent, CollectionStartEvent, ScalarEvent

from opkit.base.errors import OpkitError

MOST_BYTES = 64 * 2**10
_MOST_DEPTH = 16
_MOST_VALUES = 5000
_LONGEST_VALUE = 4000


def refuse_oversized(text: str, source: str) -> None:
    """An alias counts for all that it stands for. What is not YAML is left to the loader."""
    if len(text.encode(errors="replace")) > MOST_BYTES:
        raise OpkitError(f"{source} is over the limit of {MOST_BYTES:,} bytes. Shorten it.")
    count, opened, sizes = 0, list[tuple[str | None, int]](), dict[str | None, int]()
    with suppress(YAMLError, ValueError, OverflowError, AssertionError):
        for event in YAML(typ="safe", pure=True).parse(text):
            if isinstance(event, CollectionStartEvent):
                opened.append((event.anchor, count))
                sizes[event.anchor] = _MOST_VALUES  # An alias inside it would never end.
                count += 1
            elif isinstance(event, CollectionEndEvent):
                anchor, start = opened.pop()
                sizes[anchor] = count - start
            else:
                count += sizes.get(event.anchor, 1) if isinstance(event, AliasEvent) else 1
            length = len(event.value) if isinstance(event, ScalarEvent) else 0
            for amount, most, unit in (
                (len(opened), _MOST_DEPTH, "levels of nesting"),
                (count, _MOST_VALUES, "keys and values"),
                (length, _LONGEST_VALUE, "characters in one value"),
            ):
                if amount > most:
                    raise OpkitError(
                        f"{source}:{event.start_mark.line + 1}: this is over the limit of "
                        f"{most:,} {unit}. Cut it down."
                    )
