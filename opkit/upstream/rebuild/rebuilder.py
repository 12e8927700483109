"""Plan a rebuild, show it, and carry it out."""

import errno
from collections.abc import Mapping, Sequence
from pathlib import Path

from opkit.base.errors import OpkitError, explaining_os_errors
from opkit.upstream.rebuild.execution import carry_out
from opkit.upstream.rebuild.failures import FULL_DISK
from opkit.upstream.rebuild.plan import make_plan
from opkit.upstream.rebuild.request import RebuildRequest
from opkit.upstream.rebuild.result import Rebuild, describe_plan


@explaining_os_errors()
def rebuild(
    checkout: str | Path,
    *,
    env: str | Path | None = None,
    build_dir: str | Path | None = None,
    options: Mapping[str, str | bool | int | Path] | None = None,
    debug: bool | None = None,
    jobs: int | None = None,
    test: str | Sequence[str] | None = None,
    reconfigure: bool = False,
    dry_run: bool = False,
) -> Rebuild:
    """Run the least build that a Paddle checkout's changes need, and the tests they point to.

    The plan is printed before anything runs. A fault in the source gives a result that has not
    `passed`, and one in the request or the machine raises `OpkitError`.

    Args:
        env: The virtual environment, or its python, to install into. Without it nothing is.
        build_dir: By default `build` in the checkout.
        options: CMake options, as `{"WITH_GPU": True}`. Others keep their values.
        debug: `True` for a debug build, and `False` for a release build.
        jobs: By default as many as the cores and the free memory allow.
        test: The op or ops to test, in place of those that the changes point to.
        reconfigure: Run CMake whatever has changed.
        dry_run: Return the plan, and write nothing.
    """
    try:
        request = RebuildRequest.check(
            checkout,
            env=env,
            build_dir=build_dir,
            options=options or {},
            debug=debug,
            jobs=jobs,
            test=() if test is None else test,
            reconfigure=reconfigure,
        )
        plan = make_plan(request)
        if dry_run:
            return plan.preview
        print(describe_plan(plan.preview), end="\n\n", flush=True)
        return carry_out(plan)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise OpkitError(FULL_DISK.advice) from None
        raise
