"""Running one command, with its progress shown and its output logged."""

import os
import re
import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path

from tqdm.auto import tqdm

from opkit.build.runner import _LIFELINE

_REDIRECTING = ("PIP_", "UV_", "PYTHONPATH", "PYTHONHOME")


def run(name: str, command: Sequence[str], folder: Path, log: Path) -> tuple[int, str]:
    environment = dict(os.environ, NINJA_STATUS="[%f/%t] ")
    if name in ("install", "test"):
        environment = {k: v for k, v in environment.items() if not k.startswith(_REDIRECTING)}
        environment["PIP_CONFIG_FILE"] = os.devnull
    lines = []
    with (
        log.open("ab", buffering=0) as record,
        tqdm(desc=name, leave=False, disable=None) as bar,
        subprocess.Popen(
            ["/bin/sh", "-c", _LIFELINE, name, *command],
            cwd=folder,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        ) as process,
    ):
        assert process.stdout
        record.write(os.fsencode(f"$ {shlex.join(command)}\n"))
        for line in process.stdout:
            record.write(line)
            lines.append(line)
            if count := re.match(rb"\[(\d+)/(\d+)\]", line):
                bar.total = int(count[2])
                bar.update(int(count[1]) - bar.n)
        return process.wait(), b"".join(lines).decode(errors="replace")
