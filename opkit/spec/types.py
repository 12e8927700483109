"""The one table from each YAML type to its C++, Python and wire forms.

The wire form is what `native/arguments.h` decodes: words separated by spaces.
"""

import ctypes
import numbers
import struct
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal

from opkit.base.messages import Message, listed
from opkit.spec.dtypes import DTYPES, dtype_name

ArgKind = Literal["tensor", "bool", "int", "float", "scalar", "str", "dtype", "layout", "place"]

_LAYOUTS = {"ANY": 0, "NHWC": 1, "NCHW": 2, "NCDHW": 3, "NDHWC": 4}


@dataclass(frozen=True)
class Element:
    """One value of an attribute: how to make it plain Python, and how to send it."""

    kind: ArgKind
    coerce: Callable[[Any], Any]
    encode: Callable[[Any], str]


@dataclass(frozen=True)
class ArgType:
    name: str
    cpp: str
    """The type of a kernel's parameter."""
    element: Element
    is_list: bool = False
    sent_as: str | None = None
    """The type whose decoder reads this one, if not its own."""

    @property
    def kind(self) -> ArgKind:
        return self.element.kind

    def coerce(self, value: Any) -> Any:
        """Return the plain Python value that references and kernels see. Raises `ValueError`."""
        if not self.is_list:
            return self.element.coerce(value)
        if self.name == "IntArray" and isinstance(value, numbers.Integral):
            value = [value]
        if isinstance(value, str) or not isinstance(value, Iterable):
            raise ValueError(Message("{value!r} is not a list", value=value))
        return [self.element.coerce(item) for item in value]

    def encode(self, value: Any) -> str:
        words = [self.sent_as or self.name]
        if self.is_list:
            return " ".join([*words, str(len(value)), *map(self.element.encode, value)])
        return " ".join([*words, self.element.encode(value)])


def _is_bool(value: Any) -> bool:
    """Return whether a value is Python's bool or NumPy's, which has the same name."""
    return type(value).__name__ == "bool"


def _to_bool(value: Any) -> bool:
    if not (isinstance(value, numbers.Integral) or _is_bool(value)) or value not in (0, 1):
        raise ValueError(Message("{value!r} is not true or false", value=value))
    return bool(value)


def _to_integer(bits: int) -> Callable[[Any], int]:
    def coerce(value: Any) -> int:
        if not isinstance(value, numbers.Integral):
            raise ValueError(Message("{value!r} is not an integer", value=value))
        if not -(2 ** (bits - 1)) <= int(value) < 2 ** (bits - 1):
            raise ValueError(
                Message("{value!r} does not fit in {bits} bits", value=value, bits=bits)
            )
        return int(value)

    return coerce


def _to_double(value: Any) -> float:
    if not isinstance(value, numbers.Real):
        raise ValueError(Message("{value!r} is not a number", value=value))
    return float(value)


def _to_float(value: Any) -> float:
    return ctypes.c_float(_to_double(value)).value


def _to_scalar(value: Any) -> bool | int | float | complex:
    if _is_bool(value):
        return bool(value)
    if isinstance(value, numbers.Integral):
        return _to_integer(64)(value)
    if isinstance(value, numbers.Complex) and not isinstance(value, numbers.Real):
        return complex(value)
    return _to_double(value)


def _to_str(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError(Message("{value!r} is not text", value=value))
    return str(value)


def _to_dtype(value: Any) -> str | None:
    """Return a dtype's name. `None` stands for `DataType::UNDEFINED`."""
    is_undefined = value is None or str(value).upper().endswith(("UNDEFINED", "[]"))
    return None if is_undefined else dtype_name(value)


def _to_layout(value: Any) -> str:
    name = str(value).removeprefix("k").upper()
    name = "ANY" if name in ("ANYLAYOUT", "ALL_LAYOUT", "UNDEFINED") else name
    if name not in _LAYOUTS:
        raise ValueError(
            Message(
                "{value!r} is not a layout. Use one of: {names}",
                value=value,
                names=listed(_LAYOUTS),
            )
        )
    return name


def _encode_integer(value: int) -> str:
    return str(int(value))


def _encode_double(value: float) -> str:
    """Return the number's bits as an integer, which is exact and the same in every locale."""
    return str(struct.unpack("q", struct.pack("d", value))[0])


def _encode_scalar(value: bool | int | float | complex) -> str:
    if isinstance(value, int):
        return f"{'b' if isinstance(value, bool) else 'i'} {int(value)}"
    if isinstance(value, float):
        return f"f {_encode_double(value)}"
    return f"c {_encode_double(value.real)} {_encode_double(value.imag)}"


def _encode_str(value: str) -> str:
    return "x" + value.encode().hex()


# A tensor travels beside the message, which holds only its slot.
_TENSOR = Element("tensor", lambda value: value, _encode_integer)
_BOOL = Element("bool", _to_bool, _encode_integer)
_INT = Element("int", _to_integer(32), _encode_integer)
_INT64 = Element("int", _to_integer(64), _encode_integer)
_FLOAT = Element("float", _to_float, _encode_double)
_DOUBLE = Element("float", _to_double, _encode_double)
_STR = Element("str", _to_str, _encode_str)
_SCALAR = Element("scalar", _to_scalar, _encode_scalar)
_DTYPE = Element("dtype", _to_dtype, lambda name: str(DTYPES[name].code if name else 0))
_LAYOUT = Element("layout", _to_layout, lambda name: str(_LAYOUTS[name]))
_PLACE = Element("place", lambda _: None, lambda _: "0")


def _vector(name: str, cpp: str, element: Element) -> ArgType:
    return ArgType(f"{name}[]", f"const std::vector<{cpp}>&", element, is_list=True)


def _scalar_of(name: str, element: Element) -> ArgType:
    narrowed = Element(element.kind, element.coerce, _encode_scalar)
    return ArgType(f"Scalar({name})", "const Scalar&", narrowed, sent_as="Scalar")


TYPES = {
    entry.name: entry
    for entry in (
        ArgType("Tensor", "const DenseTensor&", _TENSOR),
        _vector("Tensor", "const DenseTensor*", _TENSOR),
        ArgType("float", "float", _FLOAT),
        ArgType("double", "double", _DOUBLE),
        ArgType("int", "int", _INT),
        ArgType("int64_t", "int64_t", _INT64),
        ArgType("bool", "bool", _BOOL),
        ArgType("str", "const std::string&", _STR),
        ArgType("Scalar", "const Scalar&", _SCALAR),
        _scalar_of("int", _INT),
        _scalar_of("int64_t", _INT64),
        _scalar_of("float", _FLOAT),
        _scalar_of("double", _DOUBLE),
        ArgType("IntArray", "const IntArray&", _INT64, is_list=True),
        ArgType("DataType", "DataType", _DTYPE),
        ArgType("DataLayout", "DataLayout", _LAYOUT),
        ArgType("Place", "Place", _PLACE),
        _vector("bool", "bool", _BOOL),
        _vector("int", "int", _INT),
        _vector("int64_t", "int64_t", _INT64),
        _vector("float", "float", _FLOAT),
        _vector("double", "double", _DOUBLE),
        _vector("str", "std::string", _STR),
        _vector("Scalar", "Scalar", _SCALAR),
    )
}
