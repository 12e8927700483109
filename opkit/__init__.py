"""Write a PaddlePaddle operator, and see it checked a second after each edit."""

import importlib
from typing import TYPE_CHECKING, Any

from opkit.base.errors import BuildError, CheckFailed, OpkitError
from opkit.base.errors import explaining_os_errors as _explaining_os_errors

if TYPE_CHECKING:
    from opkit.compat.suite import CompatTests
    from opkit.op import Op
    from opkit.report.report import Report
    from opkit.sweeping.sweeper import sweep
    from opkit.upstream.rebuild.rebuilder import rebuild
    from opkit.upstream.sink.command import sink
    from opkit.upstream.sink.spellings import spellings

__all__ = [
    "BuildError",
    "CheckFailed",
    "CompatTests",
    "Op",
    "OpkitError",
    "Report",
    "rebuild",
    "sink",
    "spellings",
    "sweep",
]

# Imported when first used: each fork server imports this package, and needs neither.
_HOMES = {
    "CompatTests": "opkit.compat.suite",
    "Op": "opkit.op",
    "Report": "opkit.report.report",
    "rebuild": "opkit.upstream.rebuild.rebuilder",
    "sink": "opkit.upstream.sink.command",
    "spellings": "opkit.upstream.sink.spellings",
    "sweep": "opkit.sweeping.sweeper",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'opkit' has no attribute {name!r}")
    value = getattr(importlib.import_module(_HOMES[name]), name)
    # The classes decorate their own methods.
    globals()[name] = value if isinstance(value, type) else _explaining_os_errors()(value)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
