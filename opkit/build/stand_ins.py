"""What takes the place of the functions that only a GPU build of Paddle has.

A GPU kernel calls other kernels, as in `SumKernel<T, Context>(dev_ctx, ...)`, and compiled helpers
such as `funcs::Transpose`. Those are left undefined when its library is linked. Nearly all have a
*twin* in the CPU wheel, whose signature has CPUContext in the place of GPUContext. For each, a
function is generated under the missing symbol. It copies the arguments to the host, calls the twin,
and copies the results back (native/gpu/include/opkit/host_copies.h).

A custom op calls Paddle's C++ API instead, as in `paddle::matmul`. The wheel's function of the same
symbol is its twin (native/custom/include/opkit/api_on_host.h).

A function with no twin gets one that only reports its absence. So the library still loads, and only
the runs that come to that call are skipped.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

from opkit.base.files import digest, text_or_nothing
from opkit.build.compiler import remembered
from opkit.build.gpu import GpuPlatform
from opkit.build.platform import Platform
from opkit.build.symbols import demangled_symbols_of, name_in_paddle, symbols_of
from opkit.emit.signatures import kernel_signature
from opkit.emit.templating import render
from opkit.source.brackets import without_nested
from opkit.source.names import NameKind, declared_names
from opkit.source.reach import blocks_of, functions_of, reached_blocks
from opkit.spec.op_spec import OpSpec
from opkit.spec.sources import OpSources

BLAS = "phi::funcs::Blas"
_BLAS_SYMBOL = b"3phi5funcs4BlasINS_10GPUContextEE"
_IN_PADDLE = re.compile(r"3phi|6paddle")
_ON_HOST = {"phi::GPUContext": "phi::CPUContext", "Eigen::GpuDevice": "Eigen::DefaultDevice"}
_HALF_TYPES = {"phi::dtype::float16": "FLOAT16", "phi::dtype::bfloat16": "BFLOAT16"}
_DECLARED_TYPE = re.compile(
    r"(?:std|Eigen)::.*|phi::(?:GPUContext|DenseTensor|DataType|Place|dtype::\w+)"
    r"|common::(?:DDim|DataLayout)|paddle::(?:optional|experimental::(?:Scalar|IntArray)Base)"
)
"""The types that the generated file can name. It includes no header of a kernel's own."""
_OF_API = re.compile(r"paddle::(?P<owner>experimental::|Tensor::)?(?P<name>operator\W+?|\w+)\(")
_NO_KERNEL = ("Tensor", "operator=", "slice", "contiguous")


@dataclass(frozen=True)
class MissingFunction:
    symbol: str
    name: str
    twin: str = ""
    """The symbol of the CPU function that runs in its place, if there is one."""
    parameters: tuple[str, ...] = ()
    is_method: bool = False
    narrow: str = "UNDEFINED"
    """The half type that the twin takes as float32, by its name in phi::DataType."""
    result: str = ""
    """For a function of the C++ API, the type that it returns."""

    @property
    def is_reduction(self) -> bool:
        """Whether it takes a tensor, axes and keep_dim, and reduces into its last parameter."""
        return bool(
            re.fullmatch(r"phi::(?:Sum|Mean|A?Max|A?Min|Prod|All|Any)(?:Raw)?Kernel", self.name)
        )

    @property
    def twin_parameters(self) -> list[str]:
        return [_on_host(each) for each in self.parameters]


def missing_functions(
    library: Path, spec: OpSpec, sources: OpSources, platform: Platform, *, is_partial: bool
) -> list[MissingFunction]:
    """Return the functions to generate. One that the op should define stays undefined.

    `is_partial` says that some of the op's files were left out, with whatever they define.
    """
    spared = _spared_functions(library, spec, sources, platform) if spec.is_custom else []
    if not isinstance(platform, GpuPlatform):
        return spared
    undefined = [each for each in symbols_of([library], "undefined") if _IN_PADDLE.search(each)]
    key = digest("missing functions", str(platform.directory), *sorted(undefined))
    answer = remembered(key, lambda: [json.dumps([asdict(f) for f in _find(library, platform)])])
    found = [MissingFunction(**fields) for fields in json.loads(answer[0])]
    if not found or spec.is_custom:
        return [*spared, *found]

    kernels = {kernel_signature(entry).function for entry in spec.kernel_entries.values()}
    for name, text in sources.texts.items():
        registrations = [block for block in blocks_of(name, text) if block.kernels]
        kernels |= {function for block in registrations for function in functions_of(block)}
    own = own_names(spec, sources)
    chosen = []
    for function in found:
        words = set(function.name.split("::"))
        if words.isdisjoint(own | kernels):
            chosen.append(function)
        elif is_partial:
            chosen.append(MissingFunction(function.symbol, function.name))
        elif sources.is_adopted and function.twin and words.isdisjoint(kernels):
            chosen.append(function)  # Its header came along, and the file that defines it did not.
    return chosen


def _spared_functions(
    library: Path, spec: OpSpec, sources: OpSources, platform: Platform
) -> list[MissingFunction]:
    """Return the functions of a custom op's project that it is not to blame for lacking.

    They are those that it never calls and, on the CPU, those that a .cu file defines.
    """
    blocks = [block for name, text in sources.texts.items() for block in blocks_of(name, text)]
    reached = {name for b in reached_blocks(sources.texts, spec.kernel_entries) for name in b.names}
    spared = {name for block in blocks if not block.has_body for name in block.names} - reached
    if platform.backend == "CPU":
        spared |= {name for block in blocks if block.file.endswith(".cu") for name in block.names}
    if not spared:
        return []
    found = []
    for symbol, signature in demangled_symbols_of([library], "undefined").items():
        name = without_nested(signature, "<>").partition("(")[0].split()[-1]
        is_versioned = "@" in symbol  # Then it is of the C or the C++ library.
        if name.rpartition("::")[2] in spared and not is_versioned and not name_in_paddle(name):
            found.append(MissingFunction(symbol, name))
    return found


def stand_ins_source(functions: list[MissingFunction]) -> str:
    types = " ".join(each for function in functions for each in function.parameters)
    return render("stand_ins.cc", functions=functions, uses_eigen="Eigen::" in types)


def names_stood_in(library: bytes, functions: list[MissingFunction]) -> tuple[str, ...]:
    """Return the names of what a library runs on the host, where a GPU build would not."""
    names = {function.name for function in functions if function.twin}
    if _BLAS_SYMBOL in library:
        names.add(BLAS)
    return tuple(sorted(names))


def own_names(spec: OpSpec, sources: OpSources) -> set[str]:
    """Return the names that the op itself is to define: functions, classes and variables."""
    own = {kernel_signature(entry).function for entry in spec.kernel_entries.values()}
    for text in sources.texts.values():
        for each in declared_names(text):
            is_symbol = each.kind in (NameKind.FUNCTION, NameKind.VARIABLE)
            if each.kind is NameKind.CLASS or (is_symbol and each.is_at_namespace_level):
                own.add(each.name)
    return own


def _find(library: Path, platform: GpuPlatform) -> list[MissingFunction]:
    paddle = platform.toolchain.paddle
    of_kit = set(symbols_of(platform.runtime_libraries, "defined"))
    of_wheel = set(symbols_of(paddle.libraries, "defined"))
    missing, of_api = {}, []
    for symbol, signature in demangled_symbols_of([library], "undefined").items():
        is_function = "(" in signature and not re.search(
            r"^(?:vtable|typeinfo|guard)|\)::", signature
        )
        if symbol in of_kit or not is_function or not name_in_paddle(signature):
            continue
        if result := _result_in_api(signature, paddle.include):
            of_api.append(_of_api(symbol, signature, result, platform))
            continue
        # A GPU wheel has these too, and they would not work with the kit's GPUContext.
        takes_device = _on_host(signature) != signature
        if takes_device or (symbol not in of_wheel and (paddle.has_core or "GPU" in signature)):
            missing[symbol] = signature
    if not missing:
        return of_api
    defined = demangled_symbols_of(paddle.libraries, "defined")
    twins = {signature: symbol for symbol, signature in defined.items()}
    return of_api + [_with_twin(symbol, signature, twins) for symbol, signature in missing.items()]


def _result_in_api(signature: str, include: Path) -> str:
    """Return the type that a function of the C++ API gives, or "" unless it runs a kernel."""
    found = _OF_API.match(signature)
    if not found or found["name"] in _NO_KERNEL:
        return ""
    headers = ["api.h", "fused_api.h"] if found["owner"] == "experimental::" else ["tensor.h"]
    text = "".join(text_or_nothing(include / "paddle/phi/api/include" / each) for each in headers)
    pattern = rf"^ *(?:PADDLE_API )?([\w:<>,& ]*Tensor[>&]*) {re.escape(found['name'])}\("
    declared = re.search(pattern, text, re.MULTILINE)
    return re.sub(r"(?<!:)\bTensor", "paddle::Tensor", declared[1]) if declared else ""


def _of_api(symbol: str, signature: str, result: str, platform: GpuPlatform) -> MissingFunction:
    found = _OF_API.match(signature)
    assert found
    name = f"paddle::{found['owner'] or ''}{found['name']}".replace("experimental::", "")
    # The API's kernels run only once Paddle has been imported.
    has_paddle = platform.may_import_paddle and platform.toolchain.paddle.is_importable
    if not has_paddle or re.search(r"[&>],|&>|optional|>&", result):
        return MissingFunction(symbol, name)
    parameters = _split(signature[found.end() - 1 :])[1]
    if found["owner"] == "Tensor::":
        parameters = ("const paddle::Tensor&", *parameters)
    return MissingFunction(symbol, name, symbol, parameters, result=result)


def _with_twin(symbol: str, signature: str, twins: Mapping[str, str]) -> MissingFunction:
    name = name_in_paddle(signature)
    head, parameters = _split(signature)
    # A symbol shows neither whether it has a `this`, nor the result of what is no template.
    # A functor that has an output among its parameters is taken to return nothing.
    has_output = any(re.search(r"(?<!const)\*", each) for each in parameters)
    is_method = head.endswith("::operator()") and has_output
    is_void_function = bool(re.fullmatch(r"void [\w:]+<.*>", head)) and ">::" not in head
    is_known = is_method or is_void_function or head.endswith(">::Eval")
    types = re.findall(r"\w+(?:::\w+)+", " ".join(parameters))
    if (
        not is_known
        or _on_host(signature) == signature
        or not all(map(_DECLARED_TYPE.fullmatch, types))
    ):
        return MissingFunction(symbol, name)

    wanted = _on_host(signature)
    if wanted in twins:
        return MissingFunction(symbol, name, twins[wanted], parameters, is_method)
    for half, narrow in _HALF_TYPES.items():
        widened = wanted.replace(half, "float")
        if widened in twins and half not in types:
            return MissingFunction(symbol, name, twins[widened], parameters, is_method, narrow)
    return MissingFunction(symbol, name)


def _split(signature: str) -> tuple[str, tuple[str, ...]]:
    """Return what comes before a demangled function's parameters, and their types."""
    outline = without_nested(signature, "<>")
    start, end = outline.rindex("("), outline.rindex(")")
    spans = [match.span() for match in re.compile(r"[^,]+").finditer(outline, start + 1, end)]
    return signature[:start], tuple(signature[first:last].strip() for first, last in spans)


def _on_host(text: str) -> str:
    for on_device, on_host in _ON_HOST.items():
        text = text.replace(on_device, on_host)
    return text
