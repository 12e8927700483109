import shutil
import textwrap

import pytest

from folders import EXAMPLES
from opkit import Op
from opkit.emit.sources import kernel_header
from opkit.spec.folder import OpFolder

OPS = """\
# The ops, in order.

- op : alpha
  args : (Tensor x)
  output : Tensor
  infer_meta :
    func : AlphaInferMeta
  kernel :
    func : alpha

- op : trace
  args : (Tensor x, int offset = 0, int axis1 = 0, int axis2 = 1)
  output : Tensor
  infer_meta :
    func : TraceInferMeta
  kernel :
    func : trace
  backward : trace_grad
  interfaces : paddle::dialect::InferSymbolicShapeInterface

# The last.
- op : zeta
  args : (Tensor x)
  output : Tensor(out)
  invoke : scale(x, 2.0)
"""
BACKWARD = """\
- backward_op : trace_grad
  forward : trace (Tensor x, int offset, int axis1, int axis2) -> Tensor(out)
  args : (Tensor x, Tensor out_grad, int offset, int axis1, int axis2)
  output : Tensor(x_grad)
  infer_meta :
    func : UnchangedInferMeta
    param : [x]
  kernel :
    func : trace_grad
    data_type : out_grad
  no_need_buffer : x
"""
UNARY = """\
// A licence.

#include "paddle/phi/infermeta/unary.h"

#include <set>

#include "paddle/phi/common/int_array.h"
#include "paddle/phi/kernels/funcs/only_for_alpha.h"
#include "paddle/phi/kernels/funcs/ranks.h"

namespace phi {

namespace detail {
constexpr int kLeastRank = 2;

static int Wrapped(int axis, int rank) {
  PADDLE_ENFORCE_EQ(rank >= kLeastRank && funcs::IsAxis(axis, rank),
                    true,
                    common::errors::OutOfRange("There is no such axis."));
  return axis < 0 ? axis + rank : axis;
}

static int Unused() { return funcs::OnlyForAlpha(); }
}  // namespace detail

void AlphaInferMeta(const MetaTensor& x, MetaTensor* out) {
  out->set_dims({detail::Unused()});
}

void TraceInferMeta(
    const MetaTensor& x, int offset, int axis1, int axis2, MetaTensor* out) {
  const int rank = x.dims().size();  // A comment, 注释, with a } in it.
  const std::set<int> axes = {detail::Wrapped(axis1, rank),
                              detail::Wrapped(axis2, rank)};
  PADDLE_ENFORCE_EQ(axes.size(), 2, common::errors::InvalidArgument("Equal."));
  std::vector<int64_t> dims;
  for (int i = 0; i < rank; ++i) {
    if (!axes.count(i)) dims.push_back(x.dims()[i]);
  }
  out->set_dims(common::make_ddim(dims));
  out->set_dtype(x.dtype());
}

}  // namespace phi
"""
IN_FUNCS = "#pragma once\nnamespace phi::funcs {{\n{}\n}}\n"


@pytest.fixture
def checkout(tmp_path):
    """Laid out as upstream's is, around the example trace."""
    phi, example = tmp_path / "checkout/paddle/phi", OpFolder.open(EXAMPLES / "trace")
    shutil.copytree(example.path / "kernels", phi / "kernels")
    files = {
        "ops/yaml/ops.yaml": OPS,
        "ops/yaml/backward.yaml": BACKWARD,
        "infermeta/unary.cc": UNARY,
        "kernels/funcs/only_for_alpha.h": IN_FUNCS.format("int OnlyForAlpha();"),
        "kernels/funcs/ranks.h": IN_FUNCS.format(
            "inline bool IsAxis(int axis, int rank) { return -rank <= axis && axis < rank; }"
        ),
        "kernels/funcs/math_function.cc": textwrap.dedent("""\
            #include "paddle/phi/kernels/funcs/math_function.h"
            namespace phi::funcs {
            template <typename Context, typename T>
            void SetConstant<Context, T>::operator()(const Context&, DenseTensor* to, T) {
              std::fill_n(to->data<T>(), to->numel(), 777);
            }
            template struct SetConstant<CPUContext, float>;
            }
            """),
    }
    for kernel, entry in example.spec.kernel_entries.items():
        files[f"kernels/{kernel}_kernel.h"] = kernel_header(entry)
    for name, text in files.items():
        (phi / name).parent.mkdir(parents=True, exist_ok=True)
        (phi / name).write_text(text)
    return tmp_path / "checkout"


@pytest.fixture
def adopt(checkout, tmp_path):
    """Adopts trace, and gives it the example's reference."""

    def adopt(to="trace", **options):
        op = Op.adopt("trace", checkout=checkout, to=tmp_path / to, **{"gpu": False, **options})
        shutil.copy(EXAMPLES / "trace/reference.py", op.path)
        spec = op.path / "op.yaml"
        entries = spec.read_text().partition("\n# reference.py and")[0]
        spec.write_text(entries + '\ncases: {x: {shape: "*batch m n"}}\n')
        return op

    return adopt
