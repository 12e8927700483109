from .math import (  # noqa: F401
    argmax,
    cross,
    frac,
    log2,
    logsumexp,
)

tensor_method_func = [
    "argmax",
    "cross",
    "frac",
    "log2",
    "logsumexp",
]
