"""The lines of the user's source to read first, for a failure that names none of its own."""

import re
from collections.abc import Iterator, Sequence

from opkit.base.messages import lines
from opkit.build.builder import Build
from opkit.check.checks.definition import Check
from opkit.check.failure import Failure
from opkit.emit.signatures import kernel_signature
from opkit.run.calls import Stage
from opkit.run.host.crash import source_line
from opkit.run.tensors import ResultRef
from opkit.source.cpp import Function, code_of, find_functions, functions_named
from opkit.source.custom_ops import registrations_of
from opkit.source.spans import line_at
from opkit.source.stores import find_stores
from opkit.spec.entry import Entry
from opkit.spec.folder import INFER_META, KERNELS
from opkit.spec.op_spec import OpSpec
from opkit.spec.sources import Backend, OpSources

_MOST_LINES = 3


def suspect_lines(build: Build, check: Check, failure: Failure) -> str:
    """Return the lines. There are none if the failure has its own, or the code is not the op's."""
    spec, sources = build.spec, build.sources
    # PADDLE_ENFORCE puts its file and line into the error that the op raises.
    if failure.has_place or any(f"{name}:" in failure.op_said for name in sources.files):
        return ""
    if place := source_line(build, failure.throw_site):
        return place
    order = check.order
    if order is None:
        order = 1 if failure.stage is Stage.BACKWARD else 0
    if order >= len(spec.entries):
        return ""
    entry, places = spec.entries[order], []
    if spec.is_custom:
        places = _in_custom_op(build, order, check, _outputs_behind(spec, order, failure.result))
    elif check.infer_meta_sets is not None:
        places = list(_in_infer_meta(sources, entry, check.infer_meta_sets))
    if not places and not spec.is_custom:
        outputs = _outputs_behind(spec, order, failure.result)
        places = _in_kernel(sources, build.platform.backend, entry, outputs)
    return lines(*(sources.locate(*place).with_code for place in places[-_MOST_LINES:]))


def _outputs_behind(spec: OpSpec, order: int, result: ResultRef | None) -> list[str]:
    """Return the names of the outputs of one entry that hold a wrong result."""
    if result is None or result.tensor is None:
        return []
    gradient_of = spec.derivatives[order - 1].gradient_of if order else {}
    names = [output.name for output in spec.entries[order].output]
    return [name for name in names if gradient_of.get(name, name) == result.tensor.name]


def _in_infer_meta(
    sources: OpSources, entry: Entry, properties: Sequence[str]
) -> Iterator[tuple[str, int]]:
    """Yield the calls that set these properties of an output, or else the function's first line."""
    text = sources.texts.get(INFER_META, "")
    setter = re.compile(rf"->(?:set|share)_(?:{'|'.join(['meta', *properties])})\b")
    for function in find_functions(text):
        if entry.infer_meta and function.name == entry.infer_meta.func and function.body_span:
            calls = list(setter.finditer(text, *function.body_span)) if properties else []
            for line in [line_at(text, call.start()) for call in calls] or [function.line]:
                yield INFER_META, line


def _in_custom_op(
    build: Build, order: int, check: Check, outputs: list[str]
) -> list[tuple[str, int]]:
    """Return the lines that store into these outputs, or else the head of their function."""
    entry, texts = build.spec.entries[order], build.sources.texts
    if build.platform.backend == "CPU":
        texts = {name: text for name, text in texts.items() if not name.endswith(".cu")}
    found = [
        (k, each) for k, each in registrations_of(texts, build.spec.name) if each.order == order
    ]
    if not found:
        return []
    file, registration = found[0]
    is_of_inference = check.name in ("infermeta", "static", "unknown_sizes")
    methods = ["SetInferShapeFn", "SetInferDtypeFn"] if is_of_inference else ["SetKernelFn"]
    names = [name for name in map(registration.function, methods) if name]
    places = []
    for name, text in texts.items():
        for function in functions_named(text, names):
            if function.body_span:
                body = code_of(text)[slice(*function.body_span)]
                variables = _variables_of(entry, function, body, outputs)
                stores = [
                    at for each in variables for at in find_stores(texts, function.name, each)
                ]
                places += stores or [(name, function.line)]
    return places or [(file, registration.line)]


def _variables_of(entry: Entry, function: Function, body: str, outputs: list[str]) -> list[str]:
    """Return what a custom op's function calls these outputs: parameters, or what it returns."""
    parameters = dict(zip((arg.name for arg in entry.args), function.parameters, strict=False))
    under = {alias.output: parameters.get(alias.input) for alias in entry.inplace}
    variables = [parameter.name for name in outputs if (parameter := under.get(name))]
    returned = [output.name for output in entry.output if output.name not in under]
    for listed in re.findall(r"\breturn\s*\{([\w\s,]*)\}", body)[-1:]:
        pairs = zip(returned, listed.split(","), strict=False)
        variables += [variable.strip() for name, variable in pairs if name in outputs]
    return variables


def _in_kernel(
    sources: OpSources, backend: Backend, entry: Entry, outputs: list[str]
) -> list[tuple[str, int]]:
    """Return the lines that store into these outputs, or else the kernel's first line."""
    if entry.kernel is None:
        return []
    other = f"{KERNELS}/{'cpu' if backend == 'GPU' else 'gpu'}/"
    texts = {name: text for name, text in sources.texts.items() if not name.startswith(other)}
    registered = {each.kernel: each.function for _, each in sources.registrations(backend)}
    wanted = registered.get(entry.kernel.name, kernel_signature(entry).function).rpartition("::")[2]
    for file, text in texts.items():
        for function in find_functions(text):
            if function.name == wanted and function.body_span:
                # By position, as the user may call the parameters anything.
                own = zip(entry.output[::-1], function.parameters[::-1], strict=False)
                names = [each.name for output, each in own if output.name in outputs and each.name]
                stores = [place for name in names for place in find_stores(texts, wanted, name)]
                return stores or [(file, function.line)]
    return []
