import numpy as np
import torch


def numpy_reference(row, col, offset, dtype):
    if row < 0 or col < 0:
        raise ValueError("a matrix cannot have a negative size")
    return np.array(np.triu_indices(row, offset, col), dtype)


def torch_reference(row, col, offset, dtype):
    return torch.triu_indices(row, col, offset, dtype=getattr(torch, dtype))


def cases():
    yield {"row": 150, "col": 130, "offset": -7}
