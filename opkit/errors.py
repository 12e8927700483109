"""The ways in which a request ends badly."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_MESSAGES = {
    errno.EACCES: "{path} cannot be used: {reason}. Check its permissions, and its folder's.",
    errno.ELOOP: "{path} leads into a loop of symbolic links. Mend or remove the link.",
    errno.EROFS: "{path} cannot be written: {reason}.",
    **dict.fromkeys(
        (errno.ENOSPC, errno.EDQUOT),
        "{path} cannot be written: {reason}. Free some space, as by `opkit cache --clear`.",
    ),
}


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


def _explain(error: OSError) -> str:
    if isinstance(error, FileNotFoundError):
        try:
            Path.cwd()
        except FileNotFoundError:
            return "The working directory was deleted. Change to a folder that exists, with cd."
    if error.filename is None and error.errno not in (errno.ENOSPC, errno.EDQUOT):
        return f"The operating system refused a request: {error.strerror or error}."
    template = _MESSAGES.get(error.errno or 0, "{path} cannot be used: {reason}.")
    return template.format(path=error.filename or "A file", reason=error.strerror)
