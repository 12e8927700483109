"""The symbolic-shape function of a new op, where each output plainly has an input's shape."""

import re
from collections.abc import Iterator

from opkit.emit.signatures import infer_meta_signature
from opkit.source.cpp import code_of, functions_named
from opkit.spec.entry import ForwardEntry
from opkit.spec.grammar import camel_case
from opkit.upstream.cpp_slots import CppDefinition, MacroLine
from opkit.upstream.export.rendering import render
from opkit.upstream.slots import Piece
from opkit.upstream.tree import Tree

FOLDER = "paddle/fluid/pir/dialect/operator/interface/infer_symbolic_shape"
INTERFACE = "paddle::dialect::InferSymbolicShapeInterface"

_HEADER, _SOURCE = (f"{FOLDER}/same_operands_result.{suffix}" for suffix in ("h", "cc"))
_DECLARING, _DEFINING = "OP_DECLARE_INFER_SYMBOLIC_SHAPE", "OP_SAME_OPERANDS_AND_RESULT"
_KEEP_THE_SHAPE = ("UnchangedInferMeta", "UnchangedExceptDtypeInferMeta", "RealAndImagInferMeta")


def symbolic_shape_pieces(forward: ForwardEntry, infer_meta: str, tree: Tree) -> Iterator[Piece]:
    """Yield the function and its declaration, or nothing if only the author can write them."""
    operands = _operand_of_each_output(forward, infer_meta)
    if (
        not operands
        or f"\n{_DECLARING}(" not in (tree.after(_HEADER) or "")
        or not tree.has(_SOURCE)
    ):
        return
    camel = camel_case(forward.name.removesuffix("_"))
    classes = [] if forward.works_only_in_place else [camel]
    if forward.inplace:
        classes.append(f"{camel}_")
    for name in classes:
        yield Piece.of(MacroLine(_HEADER, name, _DECLARING))
        if operands == [0] and f"\n{_DEFINING}(" in tree.read(_SOURCE):
            yield Piece.of(MacroLine(_SOURCE, name, _DEFINING))
        else:
            function = f"{name}OpInferSymbolicShape"
            text = render("symbolic_shape.cc", function=function, operands=operands).strip()
            yield Piece(CppDefinition(_SOURCE, function, namespace="paddle::dialect"), text)


def _operand_of_each_output(forward: ForwardEntry, infer_meta: str) -> list[int] | None:
    """Return for each output the position of the input whose shape it has, if each has one."""
    if forward.infer_meta is None or any(output.is_list for output in forward.output):
        return None
    passed = [each.name for each in infer_meta_signature(forward).parameters]
    own = [f for f in functions_named(infer_meta, [forward.infer_meta.func]) if f.body_span]
    sources: list[str | None] = []
    if own and own[0].body_span:
        body = code_of(infer_meta)[slice(*own[0].body_span)]
        written = [each.name for each in own[0].parameters][: len(passed)]
        in_yaml = dict(zip(written, passed, strict=False))
        outputs = written[-len(forward.output) :]
        sources = [in_yaml.get(_shape_given_to(output, body)) for output in outputs]
    elif forward.infer_meta.func in _KEEP_THE_SHAPE:
        sources = [passed[0]]
    positions: dict[str | None, int] = {
        arg.name: position
        for position, arg in enumerate(forward.inputs)
        if not arg.type.is_list and arg.name not in forward.optional
    }
    if len(sources) != len(forward.output) or not all(name in positions for name in sources):
        return None
    return [positions[name] for name in sources]


def _shape_given_to(output: str, body: str) -> str:
    """Return the parameter whose shape an output gets, or "" if anything else may give it one."""
    settings = re.findall(rf"\b{output}->(?:set_dims|share_meta|share_dims)\((.*?)\);", body, re.S)
    is_passed_on = re.search(rf"\b{output}\b(?!->)", body)
    if len(settings) != 1 or is_passed_on:
        return ""
    given: str = settings[0].strip()
    if constant := re.search(rf"\bconst \w+&? {re.escape(given)} = (\w+\.dims\(\));", body):
        given = constant[1]
    return given.removesuffix(".dims()")
