"""The lists that upstream keeps by hand, and that an op must be in for its build or its tests."""

from collections.abc import Iterator

from opkit.spec.grammar import camel_case
from opkit.spec.op_spec import OpSpec
from opkit.upstream.export.op.infer_meta import InferMetaSource
from opkit.upstream.python_slots import ListItem

_FILLED_WITH_ZEROS = (
    "paddle/fluid/eager/auto_code_generator/generator/codegen_utils.py",
    "ops_to_fill_zero_for_empty_grads",
)
_TAKE_CONFIG = (
    "paddle/fluid/pir/dialect/op_generator/op_build_gen.py",
    "_INFERMETA_NEED_META_CONFIG",
)
_MANUAL_API = "paddle/fluid/pir/dialect/operator/ir/manual_api.cc"
_SYMBOLIC_SHAPES = "paddle/fluid/pir/dialect/operator/interface/infer_symbolic_shape"


def listings(spec: OpSpec, infer_meta: InferMetaSource) -> Iterator[ListItem]:
    derivatives = spec.derivatives if spec.kind.runs_its_entries else ()
    for parent, derivative in zip(spec.entries, derivatives, strict=False):
        sources, entry = derivative.sources, derivative.entry
        incoming = [arg for arg in entry.inputs if sources[arg.name].role == "output_grad"]
        # The dynamic graph passes nothing for the gradient of an output that nothing used.
        may_be_unused = len(parent.visible_outputs) > 1 or any(a.type.is_list for a in incoming)
        if may_be_unused and any(arg.name not in entry.optional for arg in incoming):
            yield ListItem(_FILLED_WITH_ZEROS[0], entry.name, _FILLED_WITH_ZEROS[1])
    for name in filter(infer_meta.takes_config, infer_meta.homes):
        yield ListItem(_TAKE_CONFIG[0], name, _TAKE_CONFIG[1])


def owed_by_entries(spec: OpSpec) -> Iterator[str]:
    """What an entry promises, and Paddle will not link or run without."""
    if spec.forward.invoke:
        yield (
            f"{spec.name} is an `invoke`, for which Paddle generates no function of the static "
            f"graph, though the kit's test had one. Write it in {_MANUAL_API}, or make the op "
            "an api.py alone."
        )
    for entry in spec.entries:
        if any(each.endswith("InferSymbolicShapeInterface") for each in entry.interfaces):
            yield (
                f"{entry.name} lists InferSymbolicShapeInterface, so Paddle needs "
                f"{camel_case(entry.name)}OpInferSymbolicShape in {_SYMBOLIC_SHAPES}/. Write it, "
                "or take the interface out of op.yaml."
            )
        if entry.composite:
            yield f"{entry.name} names the composite rule {entry.composite}. Write it."
