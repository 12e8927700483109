"""A kernel as the builder and a worker both know it."""

from dataclasses import dataclass

from opkit.source.custom_ops import CustomSignature


@dataclass(frozen=True)
class RegisteredKernel:
    """What a loaded library says of one of its kernels."""

    name: str
    backend: str
    dtype: str | None
    """`None` for a kernel that takes every dtype."""
    parameter_types: tuple[str, ...]

    @property
    def signature(self) -> CustomSignature:
        """The lists of a custom op, which has words such as `input X` in place of types."""

        def listed(kind: str) -> tuple[str, ...]:
            words = (each.partition(" ") for each in self.parameter_types)
            return tuple(text for first, _, text in words if first == kind)

        in_place = frozenset(zip(listed("overwritten"), listed("overwriting"), strict=True))
        return CustomSignature(listed("input"), listed("output"), listed("attribute"), in_place)
