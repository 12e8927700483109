"""The practice checkout's op_test.py passes right ops of any signature, and fails wrong ones."""

from contextlib import closing

import pytest

from folders import EXAMPLES, NAMES, edit
from opkit.check.examples.source import ExampleSource
from opkit.source.includes import quoted_headers
from opkit.spec.folder import OpFolder
from opkit.upstream.checkout import Checkout
from opkit.upstream.export.contents import ExportContents
from opkit.upstream.export.pull_request import PullRequest
from opkit.upstream.export.subject import Subject
from opkit_notebooks import practice
from signature_ops import make


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return practice.checkout(tmp_path_factory.mktemp("practice") / "Paddle")


def run_exported_test(op, root):
    """Leave out the export's full check, which is slow and does not use the checkout."""
    folder = OpFolder.open(op.path)
    with closing(ExampleSource(folder)) as examples:
        request = PullRequest(ExportContents(Subject.of(folder), examples), Checkout.open(root))
        request.refuse_clashes()
        request.plan()
        (test,) = (each for each in request.verifications() if each.name == "exported test")
        return test.judge()


@pytest.mark.long
@pytest.mark.parametrize("name", ["trace", "minmax", "bucket_sum", "deal"])
def test_attributes_lists_and_several_outputs_pass(name, example, root, tmp_path):
    verdict = run_exported_test(example(name) if name in NAMES else make(tmp_path, name), root)
    assert verdict.status == "pass", verdict.detail


def test_a_gradient_with_the_right_sum_in_the_wrong_places_fails(softclip, root):
    edit(softclip, "softclip_grad_kernel.cc", "dx[i] = ", "dx[x.numel() - 1 - i] = ")
    assert "TestSoftclipOp.test_check_grad" in run_exported_test(softclip, root).detail


def test_it_has_every_header_that_an_example_does_not_bring(root):
    for name in NAMES:
        for file in (EXAMPLES / name / "kernels").rglob("*.*"):
            for header in quoted_headers(file.read_text()):
                is_generated = header.startswith(f"paddle/phi/kernels/{name}_")
                is_own = (EXAMPLES / name / header.removeprefix("paddle/phi/")).exists()
                assert is_generated or is_own or (root / header).exists(), f"{file}: {header}"
