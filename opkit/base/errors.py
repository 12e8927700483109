"""The ways in which a request ends badly."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from opkit.base.messages import Message, translate

_NO_SPACE = (errno.ENOSPC, errno.EDQUOT)


class _Explained(BaseException):
    """An error whose message is the whole story. `message_of` gives that untranslated."""

    def __str__(self) -> str:
        if len(self.args) == 1 and isinstance(self.args[0], Message):
            return translate(self.args[0])
        return super().__str__()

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


class ArgumentTypeError(_Explained, TypeError):
    """A loaded op is called with an argument of the wrong kind."""


class ArgumentValueError(_Explained, ValueError):
    """A loaded op is called with a value that it cannot take."""


class Interrupted(_Explained, KeyboardInterrupt):
    """The user stopped a long step."""


@contextmanager
def explaining_os_errors() -> Iterator[None]:
    """Turn whatever the operating system refuses into an `OpkitError` that names the cause.

    Every entry point runs under this, as a `with` block or as a decorator. So code below it need
    not catch `OSError`, unless it has a better remedy to give.
    """
    try:
        yield
    except BrokenPipeError:
        raise  # The reader of our output has gone, as `head` does, and click exits quietly.
    except OSError as error:
        raise OpkitError(_explain(error)) from None
    except RuntimeError as error:
        # Before Python 3.13, Path.resolve() wraps this one error in a RuntimeError.
        cause = error.__context__
        if isinstance(cause, OSError) and cause.errno == errno.ELOOP:
            raise OpkitError(_explain(cause)) from None
        raise


def _explain(error: OSError) -> Message:
    if isinstance(error, FileNotFoundError):
        try:
            Path.cwd()
        except FileNotFoundError:
            return Message(
                "The working directory was deleted. Change to a folder that exists, with cd."
            )
    path, reason = error.filename, error.strerror
    if error.errno in _NO_SPACE:
        return Message(
            "{path} cannot be written: {reason}. Free some space, as by `opkit cache --clear`.",
            path=path or Message("A file"),
            reason=reason,
        )
    if path is None:
        return Message("The operating system refused a request: {reason}.", reason=reason or error)
    if error.errno == errno.EACCES:
        return Message(
            "{path} cannot be used: {reason}. Check its permissions, and its folder's.",
            path=path,
            reason=reason,
        )
    if error.errno == errno.ELOOP:
        return Message(
            "{path} leads into a loop of symbolic links. Mend or remove the link.", path=path
        )
    if error.errno == errno.EROFS:
        return Message("{path} cannot be written: {reason}.", path=path, reason=reason)
    return Message("{path} cannot be used: {reason}.", path=path, reason=reason)
