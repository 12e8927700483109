"""The lists that upstream keeps by hand, and that an op must be in for its build or its tests."""

from collections.abc import Iterator

from opkit.base.messages import Message, template
from opkit.spec.grammar import camel_case
from opkit.spec.op_spec import OpSpec
from opkit.upstream.export.op import symbolic_shapes
from opkit.upstream.export.op.infer_meta import InferMetaSource
from opkit.upstream.notes import Note
from opkit.upstream.python_slots import ListItem
from opkit.upstream.tree import Tree

_FILLED_WITH_ZEROS = (
    "paddle/fluid/eager/auto_code_generator/generator/codegen_utils.py",
    "ops_to_fill_zero_for_empty_grads",
)
_TAKE_CONFIG = (
    "paddle/fluid/pir/dialect/op_generator/op_build_gen.py",
    "_INFERMETA_NEED_META_CONFIG",
)
_MANUAL_API = "paddle/fluid/pir/dialect/operator/ir/manual_api.cc"


def listings(spec: OpSpec, infer_meta: InferMetaSource, old: OpSpec | None) -> Iterator[ListItem]:
    """Yield the items that the op needs in upstream's lists. `old` is the op as it was adopted."""
    yield from (
        item for item in _filled_with_zeros(spec) if not old or item not in _filled_with_zeros(old)
    )
    for name in filter(infer_meta.takes_config, infer_meta.homes):
        if not infer_meta.took_config(name):
            yield ListItem(_TAKE_CONFIG[0], name, _TAKE_CONFIG[1])


def note_on(item: ListItem, tree: Tree) -> Note:
    """Return what the author must know of an item that is new in one of these lists."""
    if not tree.has(item.path):
        text = template("Add {name} to {variable}: {path} is not there.")
    elif item.variable == _FILLED_WITH_ZEROS[1]:
        text = template(
            "{name} is added to {variable} in {path}, so that its kernel gets zeros for the "
            "gradient of an unused output. Say so in the pull request."
        )
    elif item.variable == _TAKE_CONFIG[1]:
        text = template(
            "{name} is added to {variable} in {path}, as it takes a MetaConfig. Say so in the pull "
            "request."
        )
    else:
        text = template(
            "{name} is added to {variable} in {path}, as its test cannot meet that rule of "
            "OpTest. Say so in the pull request."
        )
    return Note(Message(text, name=item.name, variable=item.variable, path=item.path))


def _filled_with_zeros(spec: OpSpec) -> Iterator[ListItem]:
    for parent, derivative in zip(spec.defined_entries, spec.derivatives, strict=False):
        sources, entry = derivative.sources, derivative.entry
        incoming = [arg for arg in entry.inputs if sources[arg.name].role == "output_grad"]
        # The dynamic graph passes nothing for the gradient of an output that nothing used.
        may_be_unused = len(parent.visible_outputs) > 1 or any(a.type.is_list for a in incoming)
        if may_be_unused and any(arg.name not in entry.optional for arg in incoming):
            yield ListItem(_FILLED_WITH_ZEROS[0], entry.name, _FILLED_WITH_ZEROS[1])


def owed_by_entries(spec: OpSpec, *, has_symbolic_shape: bool) -> Iterator[Message]:
    """Yield what the entries promise, and Paddle will not link or run without."""
    if spec.forward.invoke:
        yield Message(
            "{op} is an `invoke`, for which Paddle generates no function of the static graph, "
            "though the kit's test had one. Write it in {file}, or make the op an api.py alone.",
            op=spec.name,
            file=_MANUAL_API,
        )
    for entry in spec.entries:
        is_promised = any(each.endswith("InferSymbolicShapeInterface") for each in entry.interfaces)
        if is_promised and not (has_symbolic_shape and entry is spec.forward):
            yield Message(
                "{op} lists InferSymbolicShapeInterface, so Paddle needs {function} in {folder}/. "
                "Write it, or take the interface out of op.yaml.",
                op=entry.name,
                function=f"{camel_case(entry.name)}OpInferSymbolicShape",
                folder=symbolic_shapes.FOLDER,
            )
        if entry.composite:
            yield Message(
                "{op} names the composite rule {rule}. Write it.",
                op=entry.name,
                rule=entry.composite,
            )
