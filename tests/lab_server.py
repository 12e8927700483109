"""`opkit lab`, run as a user runs it."""

import json
import os
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from contextlib import contextmanager
from dataclasses import dataclass

_CLIENT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@dataclass(frozen=True)
class Lab:
    url: str
    token: str
    pid: int

    def get(self, path):
        return _CLIENT.open(self.url + path).read()


@contextmanager
def running_lab(directory, *flags, env=os.environ):
    """It serves `directory`/opkit-lab, with the token that Jupyter makes for it."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    own = {f"JUPYTER_{kind}_DIR": str(directory / kind) for kind in ("RUNTIME", "CONFIG", "DATA")}
    offline = [
        "--LabApp.news_url=",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    ]
    command = [sys.executable, "-m", "opkit", "lab", "--no-browser", f"--port={port}"]
    options = {"env": {**env, **own}, "cwd": directory, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*command, *offline, *flags], **options) as process:
        try:
            yield _started(process, directory / "RUNTIME" / f"jpserver-{process.pid}.json")
        finally:
            process.terminate()


def _started(process, record):
    for _ in range(600):
        assert process.poll() is None
        try:
            server = json.loads(record.read_text())
            lab = Lab(server["url"], server["token"], process.pid)
            lab.get("api")
        except (OSError, ValueError):
            time.sleep(0.2)
        else:
            return lab
    raise TimeoutError("JupyterLab did not start")
