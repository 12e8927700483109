"""A checkout that an earlier release exported into still updates in place.

The diff holds the ledgers and the text that cb61374 wrote into the practice checkout and into a
docs checkout, for the example softclip in float32 with no gradient. It has every kind of slot.
"""

import subprocess

from folders import FORMULA, ROOT, edit
from opkit import Op
from opkit_notebooks import practice
from whole_checkout import write_files

OVERVIEW = 'Title\n\n    " :ref:`paddle.abs <cn_api_paddle_abs>` ", "abs"\n'


def test_what_cb61374_exported_is_updated_in_place(tmp_path):
    root, docs = practice.checkout(tmp_path / "Paddle"), tmp_path / "docs"
    write_files(docs, {"docs/api/paddle/Overview_cn.rst": OVERVIEW})
    for words in (["init", "-q"], ["apply", ROOT / "tests/released/cb61374-export.diff"]):
        subprocess.run(["git", *words], cwd=tmp_path, check=True, capture_output=True)

    op = Op(practice.example(tmp_path / "softclip"))
    op.edit(backward=False, dtypes=["float32"], summary="Clips softly.")
    edit(op, "op.yaml", "limit = 1.0", "limit = 6.0")
    edit(op, "softclip_kernel.cc", FORMULA, f"{FORMULA}  // Smooth.")
    edit(op, "infermeta.cc", "above 0", "over 0")
    patch = op.export(root, docs=docs, verify=False)

    updated = {
        root / "paddle/phi/kernels/cpu/softclip_kernel.cc": ("// Smooth.", "void SoftclipKernel("),
        root / "paddle/phi/infermeta/unary.cc": ("a limit over 0", "void SoftclipInferMeta("),
        root / "paddle/phi/ops/yaml/ops.yaml": ("limit = 6.0", "- op : softclip"),
        root / "python/paddle/tensor/math.py": ("Clips softly.", "def softclip("),
        docs / "docs/api/paddle/Overview_cn.rst": ("Clips softly.", "`paddle.softclip <"),
    }
    for file, parts in updated.items():
        assert [file.read_text().count(part) for part in parts] == [1, 1], file
    assert root / "python/paddle/__init__.py" not in patch.files
    assert not [note for note in patch.notes if "edited in the checkout" in note]
    assert op.export(root, docs=docs, verify=False).files == ()
