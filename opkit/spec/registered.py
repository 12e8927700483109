"""A kernel as the builder and a worker both know it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class RegisteredKernel:
    """What a loaded library says of one of its kernels."""

    name: str
    backend: str
    dtype: str | None
    """`None` for a kernel that takes every dtype."""
    parameter_types: tuple[str, ...]
