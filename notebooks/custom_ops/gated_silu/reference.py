import numpy as np


def _require_valid(x, gate):
    if x.shape != gate.shape:
        raise ValueError("x and gate must have one shape")


def numpy_reference(x, gate, beta):
    _require_valid(x, gate)
    return x * (gate / (1 + np.exp(-beta * gate)))


def torch_reference(x, gate, beta):
    _require_valid(x, gate)
    return x * (gate * (beta * gate).sigmoid())
