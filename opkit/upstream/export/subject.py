"""The op that is being exported, and what kind of pull request that makes."""

from dataclasses import dataclass
from functools import cached_property

from opkit.files import read_text
from opkit.spec.folder import API, OpFolder
from opkit.spec.op_spec import OpSpec
from opkit.spec.origin import Origin


@dataclass(frozen=True)
class Subject:
    folder: OpFolder
    origin: Origin | None

    @classmethod
    def of(cls, folder: OpFolder) -> "Subject":
        return cls(folder, Origin.read(folder.path))

    @property
    def spec(self) -> OpSpec:
        return self.folder.spec

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def is_new(self) -> bool:
        """If not, Paddle has its API already, and the pull request is a fix or a test."""
        return self.origin is None and not self.spec.builtin

    @cached_property
    def own_api(self) -> str | None:
        file = self.folder.path / API
        return read_text(file) if self.is_new and file.is_file() else None

    @property
    def module(self) -> str:
        """In paddle.tensor."""
        return self.spec.api.module or ("math" if self.spec.forward.inputs else "creation")

    @property
    def package(self) -> str:
        return "paddle.linalg" if self.module == "linalg" else "paddle"

    @property
    def dotted(self) -> str:
        """What a test calls. An adopted op's Python API may have other arguments than it has."""
        if self.origin:
            return f"paddle._C_ops.{self.name}"
        return self.spec.builtin or f"{self.package}.{self.name}"

    @property
    def is_method(self) -> bool:
        return any(arg.is_tensor and not arg.type.is_list for arg in self.spec.call_args[:1])
