"""The op that is being exported, and what kind of pull request that makes."""

import ast
from dataclasses import dataclass
from functools import cached_property

from opkit.base.files import read_text
from opkit.source.python import parse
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
        """Whether Paddle lacks the API. If it has it, the pull request is a fix or a test."""
        return self.origin is None and not self.spec.builtin

    @cached_property
    def own_api(self) -> str | None:
        """The text of a new op's api.py, if it has one."""
        file = self.folder.path / API
        return read_text(file) if self.is_new and file.is_file() else None

    def own_function(self, name: str) -> ast.FunctionDef | None:
        """Return a function of api.py. Of overloads it is the last, which has the body."""
        body = parse(self.own_api or "", str(self.folder.path / API)).body
        functions = (each for each in reversed(body) if isinstance(each, ast.FunctionDef))
        return next((each for each in functions if each.name == name), None)

    @property
    def has_in_place_twin(self) -> bool:
        """Whether the API has `name_` beside `name`."""
        if self.own_api is not None:
            return self.own_function(f"{self.name}_") is not None
        return bool(self.spec.forward.inplace) and not self.spec.forward.works_only_in_place

    @property
    def written_input(self) -> str:
        """The name of the input that the in-place twin writes."""
        inplace = self.spec.forward.inplace
        return inplace[0].input if inplace else self.spec.call_args[0].name

    @property
    def module(self) -> str:
        """The module of paddle.tensor that has the API."""
        return self.spec.api.module or ("math" if self.spec.forward.inputs else "creation")

    @property
    def package(self) -> str:
        return "paddle.linalg" if self.module == "linalg" else "paddle"

    @property
    def dotted(self) -> str:
        """The function that a test calls. An adopted op's Python API may have other arguments."""
        if self.origin:
            return f"paddle._C_ops.{self.name}"
        return self.spec.builtin or f"{self.package}.{self.name}"

    @property
    def is_method(self) -> bool:
        return any(arg.is_tensor and not arg.type.is_list for arg in self.spec.call_args[:1])
