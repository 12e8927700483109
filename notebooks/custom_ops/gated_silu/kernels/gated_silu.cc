#include <cmath>
#include <vector>

#include "paddle/extension.h"

template <typename T>
T Sigmoid(T value) {
  return 1 / (1 + std::exp(-value));
}

std::vector<paddle::Tensor> GatedSiluForward(const paddle::Tensor& x,
                                             const paddle::Tensor& gate,
                                             float beta) {
  PD_CHECK(x.shape() == gate.shape(), "x and gate must have one shape.");
  paddle::Tensor out = paddle::empty_like(x);
  PD_DISPATCH_FLOATING_TYPES(x.dtype(), "gated_silu", ([&] {
    const data_t* in = x.data<data_t>();
    const data_t* g = gate.data<data_t>();
    data_t* y = out.data<data_t>();
    for (int64_t i = 0, count = x.numel(); i < count; ++i) {
      y[i] = in[i] * (g[i] * Sigmoid(beta * g[i]));
    }
  }));
  return {out};
}

std::vector<std::vector<int64_t>> GatedSiluInferShape(
    const std::vector<int64_t>& x_shape,
    const std::vector<int64_t>& gate_shape,
    float beta) {
  return {x_shape};
}

std::vector<paddle::DataType> GatedSiluInferDtype(
    const paddle::DataType& x_dtype, const paddle::DataType& gate_dtype) {
  return {x_dtype};
}

std::vector<paddle::Tensor> GatedSiluBackward(const paddle::Tensor& x,
                                              const paddle::Tensor& gate,
                                              const paddle::Tensor& out_grad,
                                              float beta) {
  paddle::Tensor x_grad = paddle::empty_like(x);
  paddle::Tensor gate_grad = paddle::empty_like(gate);
  PD_DISPATCH_FLOATING_TYPES(x.dtype(), "gated_silu_grad", ([&] {
    const data_t* in = x.data<data_t>();
    const data_t* g = gate.data<data_t>();
    const data_t* dy = out_grad.data<data_t>();
    data_t* dx = x_grad.data<data_t>();
    data_t* dg = gate_grad.data<data_t>();
    for (int64_t i = 0, count = x.numel(); i < count; ++i) {
      const data_t open = Sigmoid(beta * g[i]);
      dx[i] = dy[i] * (g[i] * open);
      dg[i] = dy[i] * in[i] * (open + beta * (g[i] * open * (1 - open)));
    }
  }));
  return {x_grad, gate_grad};
}

PD_BUILD_OP(gated_silu)
    .Inputs({"x", "gate"})
    .Outputs({"out"})
    .Attrs({"beta: float"})
    .SetKernelFn(PD_KERNEL(GatedSiluForward))
    .SetInferShapeFn(PD_INFER_SHAPE(GatedSiluInferShape))
    .SetInferDtypeFn(PD_INFER_DTYPE(GatedSiluInferDtype));

PD_BUILD_GRAD_OP(gated_silu)
    .Inputs({"x", "gate", paddle::Grad("out")})
    .Outputs({paddle::Grad("x"), paddle::Grad("gate")})
    .Attrs({"beta: float"})
    .SetKernelFn(PD_KERNEL(GatedSiluBackward));
