"""Reading in an error of g++ or clang++ which API a framework lacks."""

import enum
import re
from dataclasses import dataclass

from opkit.base.messages import Message
from opkit.build.diagnostics import MISSING_HEADER

_NO_SUCH_NAME = (
    r"no (?:member|type|template) named '(?P<name>[^']+)' in (?:namespace )?'(?P<owner>[^']+)'",
    r"'(?P<owner>[^']+)'(?: \{aka '[^']+'\})? has no member named '(?P<name>[^']+)'",
    r"'(?P<name>[^']+)' is not a member of '(?P<owner>[^']+)'",
    r"'(?P<name>[^']+)' in (?:namespace )?'(?P<owner>[^']+)'.* does not name a",
    r"(?:undeclared identifier|unknown type name|no template named) '(?P<name>[^']+)'",
    r"'(?P<name>[^']+)' (?:was not declared|has not been declared|does not name a type)",
)
_NO_SUCH_OVERLOAD = (
    r"no matching (?:member )?function for call to '(?P<name>[^'(]+)",
    r"no matching constructor for initialization of '(?P<name>[^']+)'",
)
_KEYWORD = re.compile(r"\b(?:const|class|struct|enum) ")
# These are named in full, so that a misspelt header of the user's is not taken for one of them.
_CUDA_HEADER = re.compile(
    r"(?:^|/)(?:cuda(?:_(?:runtime(?:_api)?|fp16|bf16|fp8|cmake_macros))?"
    r"|cublas(?:_v2|_api|Lt)?|cusparse|cusolver(?:Dn|_common)|cudnn)\.h$"
)


class MissingKind(enum.Enum):
    HEADER = enum.auto()
    NAME = enum.auto()
    """There is no function, type or member of this name."""
    OVERLOAD = enum.auto()
    """The function exists, and none of its overloads takes the arguments."""


@dataclass(frozen=True)
class MissingApi:
    kind: MissingKind
    name: str
    """A header's path, or a name with as many of its namespaces as the compiler gave."""

    @property
    def description(self) -> str:
        if self.kind is MissingKind.HEADER:
            return f"<{self.name}>"
        if self.kind is MissingKind.OVERLOAD:
            return Message("an overload of {function}", function=self.name)
        return self.name

    @property
    def is_qualified(self) -> bool:
        """Whether it is a header, a member or a template, and so cannot be a local variable."""
        return self.kind is MissingKind.HEADER or "::" in self.name or "<" in self.name

    @property
    def is_cuda_header(self) -> bool:
        """Whether it is a header of the CUDA toolkit, or of a CUDA build of torch."""
        return self.kind is MissingKind.HEADER and bool(_CUDA_HEADER.search(self.name))


def with_callees_named(output: str) -> str:
    """Return a compiler's output with the function named in each error about a call.

    For a wrong count of arguments, clang++ names the function only in a note.
    """
    return re.sub(
        r"(error: )(too \w+ arguments to function call.*)((?:\n.*){1,3}?note: '(\w+)' declared)",
        r"\1no matching function for call to '\4': \2\3",
        output,
    )


def find_missing_api(compiler_message: str) -> MissingApi | None:
    """Return what the compiler could not find, or None if its error is of another sort."""
    if match := MISSING_HEADER.search(compiler_message):
        return MissingApi(MissingKind.HEADER, match[1] or match[2])
    for pattern in _NO_SUCH_NAME:
        if match := re.search(pattern, compiler_message):
            owner = _KEYWORD.sub("", match.groupdict().get("owner", ""))
            return MissingApi(MissingKind.NAME, f"{owner}::{match['name']}".removeprefix("::"))
    for pattern in _NO_SUCH_OVERLOAD:
        if match := re.search(pattern, compiler_message):
            return MissingApi(MissingKind.OVERLOAD, match["name"])
    return None
