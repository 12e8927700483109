"""Running a finding's script in a worker, to see whether it shows the fault without the kit."""

import warnings

from opkit.run.worker.user_code import describe


def shows_fault(_: object, script: str, detail: str) -> bool:
    """Return whether a script fails its assertion, or raises the error that `detail` quotes."""
    warnings.simplefilter("ignore")
    try:
        exec(script, {})
    except AssertionError:
        return True
    except Exception as error:  # noqa: BLE001 - one that trips over another has shown nothing
        return describe(error).partition("\n")[0] in detail
    return False
