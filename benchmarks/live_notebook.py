"""A real Jupyter kernel whose cells are timed, and whose process tree is weighed."""

import contextlib
import os
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import psutil
from jupyter_client.manager import start_new_kernel


class LiveNotebook:
    def __init__(self, directory: Path, environment: dict[str, str]) -> None:
        self._manager, self._client = start_new_kernel(
            cwd=str(directory), env=os.environ | environment
        )
        self._process = psutil.Process(int(self.run("import os; print(os.getpid())")[1]))

    def run(self, code: str) -> tuple[float, str]:
        """The seconds from sending a cell to having all of its output, and that output as text."""
        texts = []

        def collect(message: dict[str, dict[str, dict[str, str]]]) -> None:
            content = message["content"]
            texts.append(str(content.get("text") or content.get("data", {}).get("text/plain", "")))

        started = time.perf_counter()
        reply = self._client.execute_interactive(code, output_hook=collect, timeout=600)
        seconds = time.perf_counter() - started
        if reply["content"]["status"] != "ok":
            raise RuntimeError(reply["content"]["evalue"])
        return seconds, "".join(texts)

    @contextlib.contextmanager
    def weighing(self) -> Iterator[list[int]]:
        """Fills the list with samples of the proportional set size, in bytes."""
        samples: list[int] = []
        done = threading.Event()

        def sample() -> None:
            while not done.wait(0.02):
                with contextlib.suppress(psutil.Error):
                    family = [self._process, *self._process.children(recursive=True)]
                    samples.append(sum(each.memory_full_info().pss for each in family))

        thread = threading.Thread(target=sample)
        thread.start()
        try:
            yield samples
        finally:
            done.set()
            thread.join()

    def close(self) -> None:
        self._client.stop_channels()
        self._manager.shutdown_kernel()
