"""An entry of `cases` as the short texts that a person types into a form, and back."""

from collections.abc import Mapping
from typing import Any

from opkit.base.errors import OpkitError
from opkit.base.messages import Message
from opkit.spec.document import parse_value, print_value
from opkit.spec.domain import means_anything
from opkit.spec.slips import refuse_lookalikes

_LISTS = ("range", "choices", "length")
_ZERO_D = '""'
"""An empty field says nothing, so the empty shape needs a spelling."""


def domain_to_text(domain: Mapping[str, Any]) -> dict[str, str]:
    """Return the text for the field of each key that an entry of `cases` has."""
    return {
        key: print_value(value) if key in _LISTS else str(value) or _ZERO_D
        for key, value in domain.items()
    }


def domain_from_text(texts: Mapping[str, str], previous: Mapping[str, Any]) -> dict[str, Any]:
    """Return the entry of `cases` that the fields spell. Raises `ValueError`.

    Keys that `texts` has no field for stay as they are in `previous`.
    """
    domain = {key: value for key, value in previous.items() if key not in texts}
    for key, text in texts.items():
        text = text.strip()
        if not text or (key in ("shape", "range", "dtype") and means_anything(text)):
            continue
        refuse_lookalikes(text)
        if key not in _LISTS:
            domain[key] = text.strip("\"'")
            continue
        # A choice may itself be a list, so there the brackets count.
        items = text if key == "choices" else text.strip("[]")
        try:
            domain[key] = parse_value(f"[{items}]")
        except OpkitError:
            raise ValueError(
                Message(
                    "{key}: {text!r} is not a list of values, such as 0.5, 1", key=key, text=text
                )
            ) from None
    return domain
