"""Asking NVIDIA's driver for a GPU. No context is made on it."""

import ctypes
from dataclasses import dataclass

from opkit.base.errors import OpkitError
from opkit.base.messages import Message

_CAPABILITY_MAJOR, _CAPABILITY_MINOR = 75, 76


@dataclass(frozen=True)
class Gpu:
    name: str
    capability: int
    """90 for compute capability 9.0."""
    memory: int


def find_gpu() -> Gpu:
    """Return the first GPU that CUDA_VISIBLE_DEVICES allows."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        raise OpkitError(Message("this machine has no NVIDIA driver")) from None
    device, major, minor = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
    name, memory = ctypes.create_string_buffer(256), ctypes.c_size_t()
    status = (
        driver.cuInit(0)
        or driver.cuDeviceGet(ctypes.byref(device), 0)
        or driver.cuDeviceGetName(name, len(name), device)
        or driver.cuDeviceGetAttribute(ctypes.byref(major), _CAPABILITY_MAJOR, device)
        or driver.cuDeviceGetAttribute(ctypes.byref(minor), _CAPABILITY_MINOR, device)
        or driver.cuDeviceTotalMem_v2(ctypes.byref(memory), device)
    )
    if status:
        raise OpkitError(
            Message("NVIDIA's driver offers no GPU (CUDA error {status})", status=status)
        )
    return Gpu(name.value.decode(errors="replace"), major.value * 10 + minor.value, memory.value)
