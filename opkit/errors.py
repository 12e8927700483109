"""The ways in which a request ends badly."""


class _Explained(BaseException):
    """An error whose message is the whole story."""

    def _render_traceback_(self) -> list[str]:
        # IPython shows these lines in place of a traceback through the kit.
        return f"{type(self).__name__}: {self}".splitlines()


class OpkitError(_Explained, Exception):
    """The request or the machine is at fault (exit status 2). The message gives the remedy."""


class UnsupportedError(OpkitError):
    """The op may be sound, but needs what a target lacks. A check reports it as skipped."""


class BuildError(_Explained, Exception):
    """The op's C++ does not compile, link or agree with op.yaml (exit status 1)."""


class CheckFailed(_Explained, AssertionError):
    """A report that did not pass was asked to raise (exit status 1)."""


class Interrupted(_Explained, KeyboardInterrupt):
    """The user stopped a long step."""
