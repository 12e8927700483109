"""Telling a build that needs a library which the target lacks from one that has a mistake.

The first is skipped and the second fails, so a doubt counts as a mistake. An error in the user's
file is put down to a library only if the library's name stands in the code of that line, and the
compiler's message is about that very name. `use_cudnn`, a comment and a string are no such names.

Once a name is missing, the compiler's later errors may be mere consequences. So each file is judged
by its first error.
"""

import difflib
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from opkit.base.files import text_or_nothing
from opkit.base.messages import Message
from opkit.build.diagnostics import CompilerError, parse_errors
from opkit.source.cpp import code_of
from opkit.source.names import NameKind, declared_names

_NOTHING = r"(?!)"
_CALLED = r"(?=\s*[(<])"
_SUGGESTION = re.compile(r"; did you mean .*")
_INCOMPLETE = re.compile(r"incomplete type|undefined template")
_IN_WHEEL = re.compile(r"/.*/(?:paddle/phi|Eigen)(/.*)")
_LEAST_LIKENESS = 0.85
"""By difflib's measure. One wrong letter in seven still counts as the same name, misspelt."""


@dataclass(frozen=True)
class AbsentLibrary:
    """A library, or a part of CUDA, with the patterns by which its use is known."""

    name: str
    api: str
    """Matches one of its names in code."""
    header: str = _NOTHING
    """Matches the whole name of one of its headers."""
    wrapper: str = _NOTHING
    """Is found in the paths of the wheel's headers that are built on it."""
    namespace: str = _NOTHING
    """Matches its namespaces. A file that opens or uses one can have its names unqualified."""


def _c_api(prefix: str, *others: str) -> str:
    """Return a pattern for the types, functions and constants of a C library of NVIDIA's."""
    shapes = rf"{prefix}[A-Z]\w*_t", rf"{prefix}[A-Z]\w*{_CALLED}", rf"{prefix.upper()}_[A-Z]\w*"
    return "|".join([*shapes, *others])


VENDOR_LIBRARIES = (
    AbsentLibrary(
        "cuBLAS",
        _c_api("cublas", r"Cublas(?:Call|HandleHolder|Lt\w+)|\w+WithCublasLt"),
        r"cublas(?:_v2|_api|Lt|Xt)?\.h",
        "(?i:cublas)|/blas/blaslt",
    ),
    AbsentLibrary(
        "cuDNN",
        _c_api("cudnn", "CudnnDataType", rf"cudnn_(?:workspace_)?handle{_CALLED}"),
        r"cudnn(?:_(?:v\d|adv|backend|cnn|frontend|graph|ops|version)\w*)?\.h",
        "cudnn|gpu_dnn",
    ),
    AbsentLibrary(
        "cuFFT",
        _c_api("cufft", "cufft(?:Handle|Result|Type|(?:Double)?(?:Complex|Real))"),
        r"cufft(?:Xt|w)?\.h",
        "cufft",
    ),
    AbsentLibrary(
        Message("cuRAND beyond its generators for device code"),
        _c_api("curand", r"curandStateS\w+|curandStateMtgp32\w*", rf"curand_discrete\w*{_CALLED}"),
        r"curand_(?:uniform|normal|philox4x32_x|mtgp32\w*)\.h",
        "curand",
    ),
    AbsentLibrary("cuSOLVER", _c_api("cusolver"), r"cusolver(?:Dn|Sp|Rf|_common)\.h", "cusolver"),
    AbsentLibrary("cuSPARSE", _c_api("cusparse"), r"cusparse(?:_v2|Lt)?\.h", "cusparse"),
    AbsentLibrary(
        "CUTLASS",
        r"(?:cutlass|cute)::\w+|CUTLASS_\w+|CUTE_\w+",
        r"(?:cutlass|cute)/.+",
        "cutlass",
        "cutlass|cute",
    ),
    AbsentLibrary("nvJPEG", _c_api("nvjpeg"), r"nvjpeg\.h", "nvjpeg"),
    AbsentLibrary("NCCL", _c_api("nccl", "ncclUniqueId"), r"nccl\.h", "nccl"),
)
"""No GPU target has these."""

NOT_EMULATED = (
    AbsentLibrary(
        Message("rarer algorithms of cub"),
        r"cub::(?:Device(?:Histogram|MergeSort|Partition|RunLengthEncode|SegmentedSort|Spmv|For"
        r"|AdjacentDifference|Transform|(?:Reduce|Scan|Select)::\w+ByKey)|BlockAdjacentDifference"
        r"|CachingDeviceAllocator|Tex\w+InputIterator|Grid(?:Barrier|EvenShare|Queue))",
        r"cub/(?:agent/.+|grid/.+|util_(?:allocator|device)\.cuh|device/device_(?:histogram"
        r"|merge_sort|partition|run_length_encode|segmented_sort|spmv|for)\.cuh)",
    ),
    AbsentLibrary(
        Message("cooperative groups"),
        r"cooperative_groups(?=::|;)|cg::\w+|cudaLaunchCooperative\w+",
        r"cooperative_groups(?:\.h|/.+)",
    ),
    AbsentLibrary(Message("tensor cores"), r"(?:nvcuda|wmma)(?:::\w+)+", r"mma\.h"),
    AbsentLibrary(
        Message("textures"), rf"tex[123]D\w*{_CALLED}|cuda(?:Create|Destroy)?TextureObject\w*"
    ),
    AbsentLibrary(
        "libcu++",
        r"(?<!\w::)cuda::(?:std(?:::\w+)+|atomic(?:_ref)?|barrier|pipeline|memcpy_async)",
        r"cuda/(?:std/)?\w+",
    ),
    AbsentLibrary(Message("CUDA's 8-bit floats"), r"__nv_(?:fp8|cvt_\w*fp8)\w+"),
    AbsentLibrary(Message("memory that is shared between processes (IPC)"), r"cudaIpc\w+"),
    AbsentLibrary(
        Message("CUDA graphs"),
        rf"(?:cuda|gpu)Graph(?:\w*_t|\w+{_CALLED})|CUDAGraph\w*",
        wrapper="cuda_graph",
    ),
    AbsentLibrary(
        Message("several streams"),
        r"cudaStream(?:CreateWith|Query)\w*|cudaEventCreateWith\w+",
    ),
    AbsentLibrary(
        Message("rarer functions of CUDA"),
        r"(?:(?:erfcx|cyl_bessel_i[01]|r?norm[34]d|rhypot|sincospi)f?"
        r"|__(?:v\w+[24]|dp[24]a\w*|byte_perm|cvta_\w+|funnelshift\w+|reduce_\w+_sync)"
        rf"|__(?:ldcv|stc[gs]|[fd](?:add|sub|mul|div|rcp|sqrt|maf?)_r[zud])|clock64){_CALLED}"
        r"|cudaFunc(?:Get)?Attributes|cudaLaunch(?:Kernel(?:ExC?)?|HostFunc|Config_t|Attribute\w*)",
    ),
)
"""nvcc has these, and the emulator does not."""


@dataclass(frozen=True)
class LibrarySearch:
    """Finds which absent libraries a failed build needed."""

    libraries: Sequence[AbsentLibrary]
    directory: Path
    """The compiler's relative paths start here."""
    own_texts: Collection[str]
    """The user's source files."""

    def needed_by(self, output: str) -> list[str]:
        """Return the libraries for want of which one command failed, or none for a mistake."""
        names: list[str] = []
        for error in parse_errors(output):
            found = [each.name for each in self.libraries if self._is_cause(each, error)]
            # Paddle's headers may stumble a few times before they come to the library's name.
            if not found and not names and not _wheel_path(error):
                return []
            names += found
        return list(dict.fromkeys(names))

    def _is_cause(self, library: AbsentLibrary, error: CompilerError) -> bool:
        """Return whether the lack of this library accounts for an error."""
        if error.missing_header and re.fullmatch(library.header, error.missing_header):
            return True
        wheel_path = _wheel_path(error)
        if wheel_path and re.search(library.wrapper, wheel_path):
            return True
        if (error.is_authored and not wheel_path) or error.missing_header or not error.places:
            return False

        code = code_of(text_or_nothing(self.directory / error.places[0][0]))
        if re.search(rf"\bnamespace\s+(?:{library.namespace})\b", code):
            return True

        api = re.compile(rf"\b(?:{library.api})\b")
        message = _SUGGESTION.sub("", error.message)
        used = [name for place in error.places for name in api.findall(self._code_at(*place))]
        words = set(re.findall(r"\w+", message))
        at_fault = [name for name in used if words & set(name.split("::"))]
        # The user did not write the wheel's line, so any name of the library's on it counts.
        if wheel_path:
            at_fault += api.findall(self._code_at(*error.places[0]))
        if wheel_path or _INCOMPLETE.search(message):
            at_fault += api.findall(message)
        return any(not self._is_within_reach(name) for name in at_fault)

    def _code_at(self, path: str, line: int) -> str:
        """Return the line that the compiler gives this number, without its comments and strings.

        The staged form of a file may have more lines than the user's, with #line after them.
        """
        found, number = [], 1
        for text in code_of(text_or_nothing(self.directory / path)).split("\n"):
            if directive := re.match(r"#line (\d+)", text):
                number = int(directive[1])
                continue
            if number == line:
                found.append(text)
            number += 1
        return " ".join(found)

    def _is_within_reach(self, name: str) -> bool:
        """Return whether a name is the user's own, even if it is misspelt."""
        namespace, _, member = name.partition("::")
        declared = [each for text in self.own_texts for each in declared_names(text)]
        if member:
            # Upstream opens `namespace cub` to add traits to it, so an own one must have the name.
            functions = [
                each.name
                for each in declared
                if each.kind is NameKind.FUNCTION and each.is_at_namespace_level
                if namespace in each.namespaces
            ]
            return _is_like(member, functions)
        own = {each.name for each in declared if each.has_value or each.kind is NameKind.CLASS}
        # A variable is often named after its type or its function, so it has to be shaped like
        # the library's names too: `curand_state` says nothing of `curandState`.
        return _is_like(name, [each for each in own if _shape(each) == _shape(name)])


def _wheel_path(error: CompilerError) -> str | None:
    """Return the path within the wheel's headers at which an error lies, if it lies there."""
    match = _IN_WHEEL.fullmatch(error.places[0][0]) if error.places else None
    return match[1] if match else None


def _shape(name: str) -> tuple[bool, bool, bool]:
    return name.endswith("_t"), "_" in name, name[0].isupper()


def _is_like(name: str, others: Iterable[str]) -> bool:
    return bool(difflib.get_close_matches(name, others, cutoff=_LEAST_LIKENESS))
