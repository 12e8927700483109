"""What each fork server imports.

Nothing slow is imported here, so the command line can start the servers before it loads the rest.
"""

from opkit.build.paddle_install import PaddleInstall
from opkit.run.host.fork_server import ServerConfig

_QUIET = "GLOG_minloglevel", "2"
"""Paddle's own warnings would be shown as something that the op printed."""
WORKER_MODULES = ("opkit.run.worker.sessions",)
_PADDLE_MODULES = ("paddle", "opkit.run.worker.function_loader", "opkit.run.worker.graphs")
_REFERENCE_MODULES = ("opkit.check.oracle.answers", "numpy.random")


def server_for_paddle(paddle: PaddleInstall) -> ServerConfig:
    modules = (*_PADDLE_MODULES, *WORKER_MODULES)
    return ServerConfig(modules, (_QUIET,), python=paddle.python, stamp=paddle.stamp)


def server_for_reference(source: bytes) -> ServerConfig:
    """Importing torch takes seconds, so a server imports it only for a file that names it."""
    return ServerConfig(
        ("torch", *_REFERENCE_MODULES) if b"torch" in source else _REFERENCE_MODULES
    )
