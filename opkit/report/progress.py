"""Showing what a long step is doing, in a notebook or on a terminal. It leaves nothing behind."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from tqdm import tqdm

from opkit.base.errors import Interrupted
from opkit.base.messages import Message, translate
from opkit.base.results import Progress
from opkit.report import html

Line = AbstractContextManager[Callable[[str], None]]
"""A place for one line of text. It gives a function that shows a text, and is cleared on exit."""

_QUIET_SECONDS = 1.0
"""A step that ends sooner shows nothing."""
_TICK_SECONDS = 0.25


@contextmanager
def progress_of(subject: str, line: Line | None = None) -> Iterator[Progress]:
    """Give a function that takes the name of what is being done now.

    `line` is where to show it. By default that is the notebook's cell, or else the terminal.
    """
    started, doing, ended = time.monotonic(), list[str]([Message("starting")]), threading.Event()
    with line or (_notebook_line() if _is_in_kernel() else _terminal_line()) as show:

        def tick() -> None:
            # On a thread of its own, as a compiler says nothing for many seconds.
            while not ended.wait(_TICK_SECONDS):
                if (seconds := time.monotonic() - started) > _QUIET_SECONDS:
                    text = Message(
                        "{subject}: {step} ({seconds:.0f} s)",
                        subject=subject,
                        step=doing[-1],
                        seconds=seconds,
                    )
                    show(translate(text))

        ticker = threading.Thread(target=tick, daemon=True)
        ticker.start()
        try:
            yield doing.append
        except KeyboardInterrupt:
            raise Interrupted(
                Message("{subject} was stopped at: {step}.", subject=subject, step=doing[-1])
            ) from None
        finally:
            ended.set()
            ticker.join()


def _is_in_kernel() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


@contextmanager
def _terminal_line() -> Iterator[Callable[[str], None]]:
    with tqdm(bar_format="{desc}", leave=False, disable=None) as bar:
        yield bar.set_description_str


@contextmanager
def _notebook_line() -> Iterator[Callable[[str], None]]:
    from IPython.display import display

    handles: list[Any] = []

    def show(text: str) -> None:
        shown = {"text/html": html.render_template("progress", text=text)}
        if handles:
            handles[0].update(shown, raw=True)
        else:
            handles.append(display(shown, raw=True, display_id=True))

    try:
        yield show
    finally:
        for handle in handles:
            handle.update({"text/html": "", "text/plain": ""}, raw=True)
