"""Characters that a report cannot hold. An op or a reference may put any into a message."""

import re

_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def encodable(text: str) -> str:
    """Return `text` with each lone surrogate, which UTF-8 cannot encode, as its Python escape."""
    return text.encode(errors="backslashreplace").decode()


def fit_for_xml(text: str) -> str:
    """Return `text` with each character that XML 1.0 forbids as its Python escape."""
    return _NOT_IN_XML.sub(lambda match: match[0].encode("unicode_escape").decode(), text)
