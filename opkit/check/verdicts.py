"""Passes and skips that the conclusion of a whole check has to tell from the ordinary ones."""

from dataclasses import dataclass

from opkit.base.results import Verdict


@dataclass(frozen=True)
class Waived(Verdict):
    """A failure that op.yaml has turned into a skip."""


@dataclass(frozen=True)
class Unsupported(Verdict):
    """The run came to something that the target lacks."""


@dataclass(frozen=True)
class TooSlow(Verdict):
    """A very large case was not run, since a smaller one showed that it would take too long."""


@dataclass(frozen=True)
class AllowedRefusal(Verdict):
    """The op refused an input that it need not take, so no value was judged."""


@dataclass(frozen=True, kw_only=True)
class Verified(Verdict):
    """`verify` accepted the outputs. The two sets name those that had any elements."""

    asked: frozenset[str]
    judged: frozenset[str]
    """The outputs of which it also rejected a spoiled copy."""


@dataclass(frozen=True, kw_only=True)
class OutputVerdict(Verdict):
    """The outputs were compared with the references', and none was found wrong."""

    references_agree: bool


@dataclass(frozen=True, kw_only=True)
class GradientVerdict(Verdict):
    """The op gave gradients, and none was found wrong. The two sets name inputs."""

    asked: frozenset[str]
    judged: frozenset[str] = frozenset()
    """The inputs of whose gradient some element was compared."""
