"""The lists that upstream keeps by hand, and that an op must be in for its build or its tests."""

from collections.abc import Iterator

from opkit.base.messages import Message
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
    """Yield the items that the op needs in upstream's lists."""
    for parent, derivative in zip(spec.defined_entries, spec.derivatives, strict=False):
        sources, entry = derivative.sources, derivative.entry
        incoming = [arg for arg in entry.inputs if sources[arg.name].role == "output_grad"]
        # The dynamic graph passes nothing for the gradient of an output that nothing used.
        may_be_unused = len(parent.visible_outputs) > 1 or any(a.type.is_list for a in incoming)
        if may_be_unused and any(arg.name not in entry.optional for arg in incoming):
            yield ListItem(_FILLED_WITH_ZEROS[0], entry.name, _FILLED_WITH_ZEROS[1])
    for name in filter(infer_meta.takes_config, infer_meta.homes):
        yield ListItem(_TAKE_CONFIG[0], name, _TAKE_CONFIG[1])


def owed_by_entries(spec: OpSpec) -> Iterator[Message]:
    """Yield what the entries promise, and Paddle will not link or run without."""
    if spec.forward.invoke:
        yield Message(
            "{op} is an `invoke`, for which Paddle generates no function of the static graph, "
            "though the kit's test had one. Write it in {file}, or make the op an api.py alone.",
            op=spec.name,
            file=_MANUAL_API,
        )
    for entry in spec.entries:
        if any(each.endswith("InferSymbolicShapeInterface") for each in entry.interfaces):
            yield Message(
                "{op} lists InferSymbolicShapeInterface, so Paddle needs {function} in {folder}/. "
                "Write it, or take the interface out of op.yaml.",
                op=entry.name,
                function=f"{camel_case(entry.name)}OpInferSymbolicShape",
                folder=_SYMBOLIC_SHAPES,
            )
        if entry.composite:
            yield Message(
                "{op} names the composite rule {rule}. Write it.",
                op=entry.name,
                rule=entry.composite,
            )
