"""Pickles that another version of Python or of NumPy can read.

NumPy's own pickles name its private modules, which version 2 has moved, and Python 3.13 has moved
the class of paths. So arrays and paths travel as plain values, and are made again by this module.
"""

import io
import pickle
import sys
from pathlib import Path
from typing import Any


def dumps(value: object, *, is_portable: bool) -> bytes:
    if not is_portable:
        return pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
    stream = io.BytesIO()
    _PortablePickler(stream, protocol=5).dump(value)
    return stream.getvalue()


class _PortablePickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Path):
            return _path, (str(value),)
        if "numpy" not in sys.modules:
            return NotImplemented  # A worker must be able to say that its NumPy is missing.
        import numpy as np

        if isinstance(value, np.dtype):
            is_known_by_name = value.name == "bfloat16"
            return _dtype, (value.name if is_known_by_name else value.str,)
        if isinstance(value, np.generic):
            return _scalar, (np.asarray(value),)
        if isinstance(value, np.ndarray):
            content = value.ravel().tolist() if value.dtype.hasobject else value.tobytes()
            return _array, (value.dtype, value.shape, content)
        return NotImplemented


def _path(text: str) -> Path:
    return Path(text)


def _dtype(name: str) -> Any:
    import numpy as np

    from opkit.spec.dtypes import DTYPES

    return DTYPES[name].numpy if name in DTYPES else np.dtype(name)


def _scalar(array: Any) -> Any:
    return array[()]


def _array(dtype: Any, shape: tuple[int, ...], content: bytes | list[Any]) -> Any:
    import numpy as np

    if isinstance(content, list):
        return np.fromiter(content, dtype, len(content)).reshape(shape)
    return np.ndarray(shape, dtype, content).copy()
