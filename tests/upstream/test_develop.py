"""Exporting into a checkout that has moved on from the wheel."""

import pytest

from opkit import Op
from opkit.spec.entry import ForwardEntry
from opkit.upstream.export.op.symbolic_shapes import FOLDER, symbolic_shape_pieces
from opkit.upstream.tree import Tree
from whole_checkout import complete, composed, write_files

SYMBOLIC = {
    f"{FOLDER}/same_operands_result.{suffix}": f"""
        namespace paddle::dialect {{
        {macro}(Abs)
        {macro}(Tanh)

        }}  // namespace paddle::dialect

        namespace cinn::dialect {{
        }}  // namespace cinn::dialect
        """
    for suffix, macro in (
        ("h", "OP_DECLARE_INFER_SYMBOLIC_SHAPE"),
        ("cc", "OP_SAME_OPERANDS_AND_RESULT"),
    )
}
NEWER = {
    "python/paddle/framework/__init__.py": """
        from ..base import core
        from ..base.framework import (
            _current_expected_place,
            convert_nptype_to_datatype_or_vartype,
            in_dynamic_mode,
        )
        """,
    "paddle/phi/api/generator/api_gen.py": """
        import argparse

        parser = argparse.ArgumentParser()
        parser.add_argument('--api_yaml_path')
        ops = open(parser.parse_args().api_yaml_path).read()
        backward = open('paddle/phi/ops/yaml/backward.yaml').read()
        assert ('backward :' in ops) == ('backward_op' in backward)
        """,
    "python/paddle/_typing/__init__.py": "DTypeLike = str\n",
    "python/paddle/base/__init__.py": "",
    "python/paddle/base/data_feeder.py": "def check_variable_and_dtype(): ...\n",
}


@pytest.mark.long
def test_an_op_with_a_dtype_takes_the_checkouts_names(checkout, softclip):
    write_files(complete(checkout), NEWER | SYMBOLIC)
    softclip.edit(args="(Tensor x, float limit = 1.0, DataType dtype = DataType::FLOAT32)")
    patch = softclip.export(checkout)
    rows = {row.check: row.status for row in patch.results}
    assert {rows[name] for name in ("exported test", "generators", "imports")} == {"pass"}, patch
    math = (checkout / "python/paddle/tensor/math.py").read_text()
    assert "convert_nptype_to_datatype_or_vartype(dtype)" in math and "convert_np_dtype" not in math
    assert "+  interfaces : paddle::dialect::InferSymbolicShapeInterface" in patch.diff
    source = (checkout / FOLDER / "same_operands_result.cc").read_text()
    assert "(Abs)\nOP_SAME_OPERANDS_AND_RESULT(Softclip)\nOP" in source
    assert Op(softclip.path).export(checkout, verify=False).files == ()


def test_an_import_that_the_checkout_lacks_fails(checkout, tmp_path):
    write_files(complete(checkout), NEWER)
    api = (
        "from paddle.framework import convert_np_dtype_to_dtype_\n\n\n"
        "def twice(x):\n    return 2 * x.astype(convert_np_dtype_to_dtype_('float32'))\n"
    )
    patch = composed(tmp_path / "twice", api).export(checkout, dry_run=True)
    (row,) = [row for row in patch.results if row.check == "imports"]
    assert row.is_failure and "paddle.framework.convert_np_dtype_to_dtype_" in row.detail


@pytest.mark.unit
@pytest.mark.parametrize(
    ("body", "operands"),
    [
        ("a->share_meta(y); b->set_dims(x.dims());", [1, 0]),
        ("const auto& d = x.dims(); a->set_dims(d); b->set_dims(d);", [0, 0]),
        ("auto d = x.dims(); d[0] = 1; a->set_dims(d); b->set_dims(d);", None),
        ("a->share_meta(x); b->share_meta(x); if (x.numel()) b->set_dims({1});", None),
        ("a->share_meta(x); b->share_meta(x); Flatten(b);", None),
    ],
)
def test_a_symbolic_shape_is_written_only_where_it_is_plain(tmp_path, body, operands):
    write_files(tmp_path, SYMBOLIC)
    forward = ForwardEntry.parse(
        {
            "op": "pair",
            "args": "(Tensor x, Tensor y)",
            "output": "Tensor(a), Tensor(b)",
            "infer_meta": {"func": "PairInferMeta"},
        }
    )
    parameters = "const MetaTensor& x, const MetaTensor& y, MetaTensor* a, MetaTensor* b"
    tree = Tree(tmp_path)
    for piece in symbolic_shape_pieces(
        forward, f"void PairInferMeta({parameters}) {{{body}}}", tree
    ):
        piece.slot.write(tree, piece.content)
    inside = tree.read(f"{FOLDER}/same_operands_result.cc").partition("paddle::dialect {")[2]
    inside = inside.partition("}  // namespace paddle::dialect")[0]
    assert ("bool PairOpInferSymbolicShape(" in inside) == (operands is not None)
    for result, operand in enumerate(operands or ()):
        assert f"op->result({result}), shape_{operand})" in inside
