"""Keeping what the user wrote as text, in languages where some of it would be markup."""

import re


def one_line(text: str) -> str:
    return " ".join("".join(each if each.isprintable() else " " for each in text).split())


def rst(text: str) -> str:
    """Escape text for reStructuredText. Its quotes are escaped too, for a raw docstring."""
    text = re.sub(r"""[\\*`|]|_(?!\w)|"(?=")|(?<=")"|:(?=:)""", r"\\\g<0>", one_line(text))
    is_a_block = re.match(r"[^\w\\]|\w[.)] |\d+[.)] |COPY-FROM", text)
    return f"\\{text}" if is_a_block else text


def rst_literal(text: str) -> str:
    """Return text as an inline literal if one can hold it, and otherwise escaped."""
    is_plain = text and text == one_line(text) and not re.search(r'`|""|\\', text)
    return f"``{text}``" if is_plain else rst(text)


def markdown(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>|#~$&]|(?<!\w)_|^[-+]", r"\\\g<0>", one_line(text))


def fenced(code: str, language: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return f"{fence}{language}\n{code.strip(chr(10))}\n{fence}"
