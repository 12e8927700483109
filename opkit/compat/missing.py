"""From g++'s or clang++'s words for an error to the API that is not there."""

import re

from opkit.build.diagnostics import MISSING_HEADER

_NAMED = (
    r"no (?:member|type|template) named '(?P<name>[^']+)' in (?:namespace )?'(?P<owner>[^']+)'",
    r"'(?P<owner>[^']+)'(?: \{aka '[^']+'\})? has no member named '(?P<name>[^']+)'",
    r"'(?P<name>[^']+)' is not a member of '(?P<owner>[^']+)'",
    r"'(?P<name>[^']+)' in (?:namespace )?'(?P<owner>[^']+)'.* does not name a",
    r"(?:undeclared identifier|unknown type name|no template named) '(?P<name>[^']+)'",
    r"'(?P<name>[^']+)' (?:was not declared|has not been declared|does not name a type)",
)
_OVERLOAD = (
    r"no matching (?:member )?function for call to '(?P<name>[^'(]+)",
    r"no matching constructor for initialization of '(?P<name>[^']+)'",
)
_KEYWORD = re.compile(r"\b(?:const|class|struct|enum) ")
# These are named in full, so that a misspelt header of the user's is not taken for one of them.
_CUDA_HEADER = re.compile(
    r"(?:^|/)(?:cuda(?:_(?:runtime(?:_api)?|fp16|bf16|fp8|cmake_macros))?"
    r"|cublas(?:_v2|_api|Lt)?|cusparse|cusolver(?:Dn|_common)|cudnn)\.h$"
)


def with_callees_named(output: str) -> str:
    """For a wrong count of arguments, clang++ names the function only in a note."""
    return re.sub(
        r"(error: )(too \w+ arguments to function call.*)((?:\n.*){1,3}?note: '(\w+)' declared)",
        r"\1no matching function for call to '\4': \2\3",
        output,
    )


def missing_api(message: str) -> str | None:
    if header := missing_header(message):
        return f"<{header}>"
    for pattern in _NAMED:
        if match := re.search(pattern, message):
            owner = _KEYWORD.sub("", match.groupdict().get("owner", ""))
            return f"{owner}::{match['name']}".removeprefix("::")
    for pattern in _OVERLOAD:
        if match := re.search(pattern, message):
            return f"an overload of {match['name']}"
    return None


def missing_header(message: str) -> str | None:
    match = MISSING_HEADER.search(message)
    return match[1] or match[2] if match else None


def needs_cuda(message: str) -> bool:
    """Whether a header of the CUDA toolkit, or of a CUDA build of torch, is what is missing."""
    return bool(_CUDA_HEADER.search(missing_header(message) or ""))
