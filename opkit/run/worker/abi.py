"""An op's library, loaded in this process and called through native/abi.cc."""

import ctypes
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from opkit.base.errors import OpkitError, UnsupportedError
from opkit.base.messages import Message
from opkit.run.calls import (
    POISON,
    Declared,
    DeviceMemoryError,
    Hazard,
    KernelFaultError,
    Meta,
    Request,
)
from opkit.run.loadable import Binaries, LoadError
from opkit.run.tensors import TensorRef
from opkit.run.worker.sentences import read_sentences
from opkit.run.worker.wire import Messages
from opkit.spec.dtypes import DTYPE_OF_CODE, DTYPES, Array
from opkit.spec.registered import RegisteredKernel
from opkit.spec.shapes import MAX_RANK

_ABSENT, _PRESENT, _NO_BUFFER, _MODIFIED, _TOO_SMALL, _ON_HOST = range(6)
_CUDA_OUT_OF_MEMORY = 2

# As Paddle's own bindings translate them.
_PYTHON_ERRORS: dict[str, type[Exception]] = {
    "InvalidArgument": ValueError,
    "OutOfRange": IndexError,
    "ResourceExhausted": MemoryError,
    "Unimplemented": NotImplementedError,
    "InvalidType": TypeError,
    "Fatal": SystemError,
    "External": OSError,
}


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("data", ctypes.c_void_p),
        ("state", ctypes.c_int32),
        ("dtype", ctypes.c_int32),
        ("rank", ctypes.c_int32),
        ("alias", ctypes.c_int32),
        ("dims", ctypes.c_int64 * MAX_RANK),
    )

    @property
    def meta(self) -> Meta:
        dtype = DTYPE_OF_CODE.get(self.dtype)
        shape = tuple(self.dims[: self.rank]) if self.rank >= 0 else None
        return Meta(shape, dtype.name if dtype else None)


class _Conditions(ctypes.Structure):
    _fields_ = (
        ("flush", ctypes.c_int32),
        ("fill", ctypes.c_uint8),
        ("is_reversed", ctypes.c_bool),
        ("is_timed", ctypes.c_bool),
        ("seed", ctypes.c_uint64),
    )


class _Call(ctypes.Structure):
    _fields_ = (
        ("infer_meta", ctypes.c_char_p),
        ("kernel", ctypes.c_char_p),
        ("inputs", ctypes.POINTER(_Tensor)),
        ("declared", ctypes.POINTER(_Tensor)),
        ("outputs", ctypes.POINTER(_Tensor)),
        ("input_count", ctypes.c_int32),
        ("output_count", ctypes.c_int32),
        ("library", ctypes.c_int32),
        ("timed_runs", ctypes.c_int32),
        ("seconds", ctypes.c_double),
        ("conditions", _Conditions),
    )


Input = tuple[TensorRef, Array | Meta | None]
"""A label and a slot's content. A `Meta` is a tensor with no buffer."""


@dataclass(frozen=True)
class Placing:
    """Where a call's tensors lie, by slot."""

    on_host: Collection[int]
    """Inputs that stay off the device."""
    aliased: Mapping[int, int]
    """Outputs that start out with an input's memory."""
    may_lack_data: Collection[int]
    """Outputs that the kernel need not allocate."""


@dataclass(frozen=True)
class Returned:
    outputs: list[Array | Meta | None]
    declared: list[Declared]
    modified: list[TensorRef]
    hazards: list[Hazard]
    seconds: float


class Library:
    """An op's loaded library. If Paddle is to be imported, that must come first."""

    def __init__(self, binaries: Binaries) -> None:
        try:
            self._runtime = ctypes.CDLL(str(binaries.runtime))
        except OSError as error:
            raise OpkitError(
                Message(
                    "The kit's runtime does not load: {error}. If Python comes with an older "
                    "libstdc++ than the compiler's, as conda's can, update it or set CXX.",
                    error=error,
                )
            ) from None
        self._runtime.opkit_text.restype = ctypes.c_char_p
        if binaries.probes:
            self._runtime.opkit_map_probes(bytes(binaries.probes))
        number = ctypes.c_int()
        if self._runtime.opkit_load(bytes(binaries.library), ctypes.byref(number)):
            raise LoadError(read_sentences(self._text()))
        self.number = number.value
        self.unbuilt = binaries.unbuilt
        self.kernels = [_registered(*line.split("\t")) for line in self._text().splitlines()]

    def report_crashes(self) -> None:
        self._runtime.opkit_report_crashes()

    def last_throw_site(self) -> tuple[int, ...]:
        """Return offsets into the library, from native/throw_site.h, or none without a throw."""
        if self._runtime.opkit_throw_site(self.number):
            return ()
        return tuple(map(int, self._text().split()))

    def infer(
        self, messages: Messages, inputs: Sequence[Input], count: int, aliased: Mapping[int, int]
    ) -> list[Meta]:
        """Run InferMeta alone, as when a static graph is built."""
        call = self._prepare(messages, inputs, ["out"] * count, aliased)
        self._run(call)
        return [call.declared[index].meta for index in range(count)]

    def run(
        self,
        messages: Messages,
        inputs: Sequence[Input],
        outputs: Sequence[str | None],
        request: Request,
        placing: Placing,
    ) -> Returned:
        """`outputs` has a label for each slot, or `None` to pass a null pointer."""
        call = self._prepare(messages, inputs, outputs, placing.aliased)
        memory, runs = request.memory, request.timed_runs
        call.kernel, call.timed_runs = messages.kernel.encode(), runs
        call.conditions = _Conditions(
            memory, POISON[memory], request.is_reversed, runs > 0, request.seed
        )
        for slot in placing.on_host:
            if call.inputs[slot].state == _PRESENT:
                call.inputs[slot].state = _ON_HOST
        if request.same:
            # The two inputs are one array by now, and the kernel gets one DenseTensor for them.
            first_slots: dict[tuple[int, int], int] = {}
            for slot, (_, value) in enumerate(inputs):
                first = first_slots.setdefault((id(value), call.inputs[slot].state), slot)
                if first != slot and value is not None:
                    call.inputs[slot].alias = first
        self._run(call)
        hazards = [_hazard(*line.split("\t")) for line in self._text().splitlines()]
        bare = [i for i in placing.may_lack_data if call.outputs[i].state == _NO_BUFFER]
        made = [i for i, label in enumerate(outputs) if label and i not in bare]
        results: dict[int, Array | Meta] = {i: call.outputs[i].meta for i in bare}
        results |= {i: self._read(call, i) for i in made}
        changed = (i for i in range(len(inputs)) if call.inputs[i].state == _MODIFIED)
        return Returned(
            [results.get(i) for i in range(len(outputs))],
            [Declared(str(outputs[i]), call.declared[i].meta, call.outputs[i].meta) for i in made],
            [inputs[i][0] for i in changed if i not in placing.aliased.values()],
            hazards,
            call.seconds / max(runs, 1),
        )

    def _read(self, call: _Call, output: int) -> Array:
        array = _array_for(call.outputs[output])
        data = ctypes.c_void_p(array.ctypes.data)
        if array.size and self._runtime.opkit_read(ctypes.byref(call), output, data):
            raise KernelFaultError(read_sentences(self._text()))
        return array

    def _prepare(
        self,
        messages: Messages,
        inputs: Sequence[Input],
        outputs: Sequence[str | None],
        aliased: Mapping[int, int],
    ) -> _Call:
        wanted = [
            _Tensor(
                (name or "").encode(),
                None,
                _PRESENT if name else _ABSENT,
                alias=aliased.get(slot, -1),
            )
            for slot, name in enumerate(outputs)
        ]
        return _Call(
            infer_meta=messages.infer_meta.encode(),
            inputs=(_Tensor * len(inputs))(*(_describe(*each) for each in inputs)),
            declared=(_Tensor * len(outputs))(),
            outputs=(_Tensor * len(outputs))(*wanted),
            input_count=len(inputs),
            output_count=len(outputs),
            library=self.number,
        )

    def _run(self, call: _Call) -> None:
        if self._runtime.opkit_run(ctypes.byref(call)):
            message = self._text().strip()
            if (feature := message.removeprefix("(Unsupported) ")) != message:
                raise UnsupportedError(
                    Message("the emulator does not run {feature}", feature=read_sentences(feature))
                )
            if (name := message.removeprefix("(Absent) ")) != message:
                raise UnsupportedError(
                    Message("it calls {name}, which this target lacks for these types", name=name)
                )
            if (method := message.removeprefix("(NotInferred) ")) != message:
                raise UnsupportedError(
                    Message(
                        "it is registered without {method}, so Paddle cannot put it into a static "
                        "graph",
                        method=method,
                    )
                )
            if cuda_error := re.search(r"CUDA error\((\d+)\): .*", message):
                is_full = int(cuda_error[1]) == _CUDA_OUT_OF_MEMORY
                raise (DeviceMemoryError if is_full else KernelFaultError)(
                    read_sentences(cuda_error[0])
                )
            kind = re.match(r"\((\w+)\)", message)
            raise _PYTHON_ERRORS.get(kind[1] if kind else "", RuntimeError)(read_sentences(message))

    def _text(self) -> str:
        return str(self._runtime.opkit_text().decode(errors="replace"))


_loaded: dict[Path, Library] = {}


def load_library(binaries: Binaries) -> Library:
    """Load a library once. One that is already loaded would not register its kernels again."""
    if binaries.library not in _loaded:
        _loaded[binaries.library] = Library(binaries)
    return _loaded[binaries.library]


def _registered(name: str, backend: str, code: str, *types: str) -> RegisteredKernel:
    dtype = DTYPE_OF_CODE[int(code)].name if int(code) in DTYPE_OF_CODE else f"dtype {code}"
    return RegisteredKernel(name, backend, None if code == "0" else dtype, types)


def _hazard(check: str, text: str, *frames: str) -> Hazard:
    return Hazard(
        check, read_sentences(text), tuple(tuple(map(int, each.split())) for each in frames)
    )


def _describe(ref: TensorRef, value: Array | Meta | None) -> _Tensor:
    if value is None:
        return _Tensor(state=_ABSENT)
    if isinstance(value, Meta):
        data, state, dtype = None, _NO_BUFFER, value.dtype or "float32"
    else:
        assert value.flags.c_contiguous
        data, state, dtype = value.ctypes.data, _PRESENT, value.dtype.name
    shape = value.shape or ()
    return _Tensor(str(ref).encode(), data, state, DTYPES[dtype].code, len(shape), -1, shape)


def _array_for(tensor: _Tensor) -> Array:
    """Return an empty array that an output can be copied into."""
    name, meta = tensor.name.decode(), tensor.meta
    if meta.shape is None or min(meta.shape, default=0) < 0:
        raise KernelFaultError(
            Message(
                "{name} was left as {title}. Set its dims in InferMeta, or Resize it in the "
                "kernel.",
                name=name,
                title=meta.title,
            )
        )
    if tensor.state == _NO_BUFFER or meta.dtype is None:
        raise KernelFaultError(
            Message(
                "{name} was never allocated. Call dev_ctx.template Alloc<T>({name}) on every "
                "path, also before returning early for an empty tensor.",
                name=name,
            )
        )
    if tensor.state == _TOO_SMALL:
        raise KernelFaultError(
            Message(
                "{name} is {title}, but its buffer is smaller. Resize it before it is allocated.",
                name=name,
                title=meta.title,
            )
        )
    return np.empty(meta.shape, DTYPES[meta.dtype].numpy)
