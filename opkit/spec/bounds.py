"""The limits on op.yaml's size. They are tried on the parser's events, before anything is built."""

from contextlib import suppress

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.events import AliasEvent, CollectionEndEvent, CollectionStartEvent, ScalarEvent

from opkit.base.errors import OpkitError
from opkit.base.messages import Message, template

MOST_BYTES = 64 * 2**10
_MOST_DEPTH = 16
_MOST_VALUES = 5000
_LONGEST_VALUE = 4000

_TOO_DEEP = template("{place}: this is over the limit of {limit:,} levels of nesting. Cut it down.")
_TOO_MANY = template("{place}: this is over the limit of {limit:,} keys and values. Cut it down.")
_TOO_LONG = template(
    "{place}: this is over the limit of {limit:,} characters in one value. Cut it down."
)


def refuse_oversized(text: str, source: str) -> None:
    """Raise `OpkitError` if the text is over a limit. What is not YAML is left to the loader.

    An alias counts for all that it stands for, or a small file could expand without bound.
    """
    if len(text.encode(errors="replace")) > MOST_BYTES:
        raise OpkitError(
            Message(
                "{file} is over the limit of {limit:,} bytes. Shorten it.",
                file=source,
                limit=MOST_BYTES,
            )
        )
    count = 0
    # The collections that are open, each with its anchor and the count at its start.
    opened: list[tuple[str | None, int]] = []
    size_of_anchor: dict[str | None, int] = {}
    with suppress(YAMLError, ValueError, OverflowError, AssertionError):
        for event in YAML(typ="safe", pure=True).parse(text):
            if isinstance(event, CollectionStartEvent):
                opened.append((event.anchor, count))
                size_of_anchor[event.anchor] = _MOST_VALUES  # An alias inside it would never end.
                count += 1
            elif isinstance(event, CollectionEndEvent):
                anchor, start = opened.pop()
                size_of_anchor[anchor] = count - start
            elif isinstance(event, AliasEvent):
                count += size_of_anchor.get(event.anchor, 1)
            else:
                count += 1
            length = len(event.value) if isinstance(event, ScalarEvent) else 0
            for amount, limit, refusal in (
                (len(opened), _MOST_DEPTH, _TOO_DEEP),
                (count, _MOST_VALUES, _TOO_MANY),
                (length, _LONGEST_VALUE, _TOO_LONG),
            ):
                if amount > limit:
                    place = f"{source}:{event.start_mark.line + 1}"
                    raise OpkitError(Message(refusal, place=place, limit=limit))
