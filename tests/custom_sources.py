"""Small projects of custom ops, for the tests to adopt."""

from opkit import Op

HEAD = '#include "paddle/extension.h"\n\nusing paddle::Tensor;\n'

DOUBLE_ON_GPU = """
__global__ void Double(const float* x, float* y, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) y[i] = 2 * x[i];
}

std::vector<paddle::Tensor> Twice(const paddle::Tensor& values) {
  auto out = paddle::empty(values.shape(), values.dtype(), values.place());
  const int count = values.numel();
  if (count == 0) return {out};
  Double<<<count / 64 + 1, 64, 0, values.stream()>>>(
      values.data<float>(), out.data<float>(), count);
  return {out};
}
"""
TWICE = 'PD_BUILD_OP(twice).Inputs({"X"}).Outputs({"Out"}).SetKernelFn(PD_KERNEL(Twice));\n'
TWICE_REFERENCE = "def numpy_reference(values):\n    return 2 * values\n"


def write_project(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


def adopted(tmp_path, name, files, reference="", **edits):
    """Adopt an op from a project of these files. It trusts its callers."""
    project = write_project(tmp_path / "project", files)
    op = Op.adopt(name, checkout=project, to=tmp_path / name)
    if edits:
        op.edit(**edits)
    if reference:
        (op.path / "reference.py").write_text(reference)
    with (op.path / "op.yaml").open("a") as file:
        file.write("waive: [{check: refusal, reason: it trusts its callers}]\n")
    return op
