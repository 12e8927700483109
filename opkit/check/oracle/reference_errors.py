"""The ways in which a reference gives no answer."""

from opkit.base.errors import OpkitError


class RefusedError(Exception):
    """A reference holds that the input is invalid."""


class LibraryRefusedError(RefusedError):
    """The refusal comes from a function that the reference called, and not from its author."""


class AbstainedError(Exception):
    """A reference has nothing to say about the input."""


class FaultyReferenceError(OpkitError):
    """reference.py raised something that is neither a refusal nor an abstention."""
