"""Describing and checking one API of a sweep, and trying its reproducers. It runs in a worker."""

import signal
import time
import traceback
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace

from opkit.base.errors import OpkitError
from opkit.base.messages import Message, message_of
from opkit.build.paddle_install import PaddleInstall
from opkit.check.options import CheckOptions
from opkit.check.results import CheckedOp, Finding
from opkit.infer.apis import folder_for_api
from opkit.infer.named import check_described
from opkit.report.report import Report, fields_of
from opkit.run.host.fork_server import ServerConfig, SharedServerLostError
from opkit.run.host.handle import Worker, WorkerDiedError
from opkit.run.host.server_configs import server_for_paddle
from opkit.sweeping.results import SweepFolder, SweptApi, SweptFinding
from opkit.sweeping.scripts import shows_fault

_MOST_TIMEOUTS = 30
"""An API that is slow in every case is given up after so many times the timeout."""


@dataclass(frozen=True)
class SweepJob:
    paddle: PaddleInstall
    options: CheckOptions
    folder: SweepFolder


class _OutOfTime(BaseException):
    """It is no `Exception`, so that nothing on the way takes it for a fault of one case."""


def sweep_one(job: SweepJob, api: str) -> None:
    """Save an API's result, whatever comes of it."""
    started, page = time.monotonic(), ""
    try:
        with _time_limit(_MOST_TIMEOUTS * job.options.timeout):
            swept, page = _checked(job, api)
    except SharedServerLostError:
        raise
    except _OutOfTime:
        reason = Message("it takes too long. Check it alone, or give a longer timeout")
        swept = SweptApi(api, "unchecked", reason)
    except OpkitError as error:
        swept = SweptApi(api, "unchecked", message_of(error))
    except Exception:  # noqa: BLE001 - the report shows it, and the other APIs are still checked
        reason = Message("opkit itself failed: {error}", error=traceback.format_exc(limit=-3))
        swept = SweptApi(api, "unchecked", reason)
    job.folder.save(replace(swept, seconds=round(time.monotonic() - started, 1)), page)


@contextmanager
def _time_limit(seconds: float) -> Iterator[None]:
    def stop(*_: object) -> None:
        raise _OutOfTime

    signal.signal(signal.SIGALRM, stop)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def _checked(job: SweepJob, api: str) -> tuple[SweptApi, str]:
    described = folder_for_api(job.paddle, api)
    if described.why_undescribed:
        return SweptApi(api, "unchecked", described.why_undescribed), ""
    checked = check_described(described, job.options)
    return replace(_swept(job, api, checked), is_adapted=described.is_adapted), Report(
        (checked,)
    ).to_html()


def _swept(job: SweepJob, api: str, checked: CheckedOp) -> SweptApi:
    swept = SweptApi(
        api,
        "pass",
        differences=checked.differences,
        assumptions=checked.assumptions,
        caveats=checked.caveats,
        cases=checked.coverage.cases,
        compared=checked.compared,
    )
    if checked.passed:
        return swept
    # A finding without an input says that too little was judged, which is no fault of Paddle's.
    faults = [each for each in checked.findings if each.input and not each.is_consequence]
    if not faults:
        reasons = [*checked.errors, *(each.detail for each in checked.findings)]
        return replace(swept, verdict="unchecked", reason=reasons[0])
    findings = tuple(
        SweptFinding(**fields_of(each), is_confirmed=_is_reproduced(job, each)) for each in faults
    )
    has_crash = any(each.status == "crash" for each in findings)
    return replace(swept, verdict="crash" if has_crash else "fail", findings=findings)


def _is_reproduced(job: SweepJob, finding: Finding) -> bool:
    if "opkit.Op" in finding.reproduce:
        return False
    server = server_for_scripts(job.paddle)
    with closing(Worker(server, dict[str, str], timeout=job.options.timeout)) as worker:
        try:
            is_shown = worker.call(shows_fault, finding.reproduce, finding.detail)
            return is_shown and finding.status == "fail"
        except WorkerDiedError:
            return finding.status == "crash"


def server_for_scripts(paddle: PaddleInstall) -> ServerConfig:
    config = server_for_paddle(paddle)
    return replace(config, modules=("paddle", "torch", "numpy.testing", shows_fault.__module__))
