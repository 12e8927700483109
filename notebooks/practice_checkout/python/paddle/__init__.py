from .tensor.math import (
    argmax,
    cross,
    frac,
    log2,
    logsumexp,
)

__all__ = [
    "argmax",
    "cross",
    "frac",
    "log2",
    "logsumexp",
]
