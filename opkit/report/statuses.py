"""The words in which a list of steps or verifications shows the status of each."""

from opkit.base.columns import padded
from opkit.base.messages import Message, translate

STATUS_WORDS = {
    "planned": Message("planned"),
    "pass": Message("pass"),
    "fail": Message("fail"),
    "crash": Message("crash"),
    "skip": Message("skip"),
}


def status_column(status: str) -> str:
    """Return a status for a terminal, which has no colour to make a failure stand out."""
    word = translate(STATUS_WORDS[status])
    if status in ("fail", "crash"):
        word = word.upper()
    return padded(word, 5)
