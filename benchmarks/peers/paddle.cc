// softclip's forward pass for paddle.utils.cpp_extension.load.
#include <cmath>

#include "paddle/extension.h"

std::vector<paddle::Tensor> Softclip(const paddle::Tensor& x, float limit) {
  paddle::Tensor out = paddle::empty_like(x);
  PD_DISPATCH_FLOATING_TYPES(x.type(), "softclip", ([&] {
                               const data_t* in = x.data<data_t>();
                               data_t* y = out.data<data_t>();
                               for (int64_t i = 0; i < x.numel(); ++i) {
                                 y[i] = std::tanh(in[i] / limit) * limit;
                               }
                             }));
  return {out};
}

PD_BUILD_OP(softclip)
    .Inputs({"X"})
    .Attrs({"limit: float"})
    .Outputs({"Out"})
    .SetKernelFn(PD_KERNEL(Softclip));
