"""Checking many APIs by their names: which ones, on how many cores, and past a worker's death."""

import fnmatch
import importlib.metadata
import os
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from functools import partial

from opkit.base.errors import OpkitError
from opkit.base.files import digest, given_path
from opkit.base.machine import job_count
from opkit.base.messages import Message, sentences
from opkit.base.results import Progress
from opkit.base.writing import write_together
from opkit.build.paddle_install import PaddleInstall, find_paddle_install
from opkit.check.options import CheckOptions
from opkit.infer import in_paddle
from opkit.infer.apis import paddle_worker
from opkit.infer.probing import torch_server
from opkit.report.progress import progress_of
from opkit.run.host.fork_server import ServerConfig, SharedServerLostError, server_for
from opkit.run.host.handle import Worker, WorkerDiedError
from opkit.run.host.pool import Pool
from opkit.run.host.server_configs import server_for_paddle
from opkit.spec.grammar import did_you_mean
from opkit.sweeping.one_api import SweepJob, server_for_scripts, sweep_one
from opkit.sweeping.report import Sweep
from opkit.sweeping.results import SweepFolder, SweptApi

_SERVER = ServerConfig((sweep_one.__module__, "numpy.random"))
_BYTES_PER_WORKER = 700 * 2**20
_TRIES = 2


def sweep(
    *patterns: str,
    out: str | os.PathLike[str],
    shard: str = "1/1",
    quick: bool = False,
    seed: int = 0,
    timeout: float = 10.0,
) -> Sweep:
    """Check each installed API whose name fits a pattern, or all, and write a report into `out`.

    A pattern is like "paddle.linalg.*". `shard` is "I/N", for the Ith of N parts. An API whose
    result is already in `out`, from the same versions and options, is not checked again.
    """
    options = CheckOptions(quick=quick, seed=seed, timeout=timeout, is_one_of_many=True)
    index, count = _parsed_shard(shard)
    paddle = find_paddle_install()
    server_for(torch_server())
    versions = {name: importlib.metadata.version(name) for name in ("paddle-opkit", "torch")}
    settings = {
        **versions,
        "paddle": paddle.version,
        "quick": quick,
        "seed": seed,
        "timeout": timeout,
    }
    if server_for_paddle(paddle).is_foreign:
        # Every build from source has the same version, and a rebuild must not resume a sweep.
        settings["build"] = digest(paddle.stamp)
    folder = SweepFolder(given_path("out", out).resolve(), settings)
    with progress_of("sweep") as progress:
        apis = _matching(paddle, patterns)[index - 1 :: count]
        folder.claim()
        try:
            _check_all(SweepJob(paddle, options, folder), apis, progress)
        finally:
            # After an interrupt too, there is a page of what has been found.
            results = [folder.load(api) or _unreached(api) for api in apis]
            report = Sweep(tuple(each.without_repeats() for each in results), folder)
            files = {
                "index.html": report.to_html(),
                "sweep.json": report.to_json(),
                "junit.xml": report.to_junit(),
            }
            write_together({folder.path / name: text for name, text in files.items()})
    return report


def _parsed_shard(shard: str) -> tuple[int, int]:
    parts = re.fullmatch(r"(\d+)/(\d+)", str(shard))
    if not parts or not 1 <= int(parts[1]) <= int(parts[2]):
        raise OpkitError(
            Message(
                "shard must be I/N with I from 1 to N, such as 1/4, not {given!r}.", given=shard
            )
        )
    return int(parts[1]), int(parts[2])


def _matching(paddle: PaddleInstall, patterns: Sequence[str]) -> list[str]:
    """Return a name for each function that fits. A pattern need not give the module."""
    with closing(paddle_worker(paddle)) as worker:
        functions = worker.call(in_paddle.public_names)
    found: dict[str, str] = {}
    for pattern in patterns or ["*"]:
        if not isinstance(pattern, str):
            raise OpkitError(Message("A pattern is a text, not {given!r}.", given=pattern))
        wanted = [pattern, f"*.{pattern}", f"{pattern}.*"]
        matches = {
            names[0]: name
            for names in functions
            for name in reversed(names)
            if any(fnmatch.fnmatchcase(name, each) for each in wanted)
        }
        if not matches:
            none = Message("No installed API fits {pattern!r}.", pattern=pattern)
            hint = did_you_mean(pattern, [name for names in functions for name in names])
            raise OpkitError(sentences(none, hint if len(hint) < 100 else ""))
        found |= matches
    return sorted(found.values())


def _check_all(job: SweepJob, apis: Sequence[str], progress: Progress) -> None:
    """Check those that have no result. An API's own crashes are in workers of the workers."""
    servers = [server_for_paddle(job.paddle), torch_server(), server_for_scripts(job.paddle)]
    deaths = Counter[str]()
    while left := [api for api in apis if not job.folder.load(api)]:
        setup, count = partial(_as_it_is, job), job_count(_BYTES_PER_WORKER)
        workers = [Worker(_SERVER, setup, timeout=60, uses_servers=servers) for _ in range(count)]
        done = len(apis) - len(left)
        with closing(Pool[SweepJob, str](workers)) as pool:
            try:
                progress(Message("{done} of {total} APIs", done=done, total=len(apis)))
                for number, (api, _) in enumerate(pool.answers(sweep_one, left), start=done + 1):
                    progress(
                        Message(
                            "{done} of {total} APIs, up to {api}",
                            done=number,
                            total=len(apis),
                            api=api,
                        )
                    )
            except (WorkerDiedError, SharedServerLostError) as death:
                api = pool.unanswered[0]
                deaths[api] += 1
                if deaths[api] == _TRIES:
                    reason = Message("the process that checked it died twice: {death}", death=death)
                    job.folder.save(SweptApi(api, "unchecked", reason))


def _as_it_is(job: SweepJob) -> SweepJob:
    return job


def _unreached(api: str) -> SweptApi:
    return SweptApi(api, "unchecked", Message("the sweep was stopped before it"))
