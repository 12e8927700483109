import numpy as np


def _require_valid(x, index, buckets):
    if x.ndim != 1 or x.shape != index.shape or ((index < 0) | (index >= buckets)).any():
        raise ValueError("x and index must be 1-d and alike, and each index must name a bucket")


def numpy_reference(x, index, buckets):
    _require_valid(x, index, buckets)
    out = np.zeros(buckets, x.dtype)
    np.add.at(out, index, x)
    return out


def torch_reference(x, index, buckets):
    _require_valid(x, index, buckets)
    return x.new_zeros(buckets).index_add(0, index, x)


def cases():
    for outside in (-1, 5):
        yield {"x": [1.0, 2.0], "index": [0, outside], "buckets": 5}
