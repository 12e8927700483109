#include "paddle/phi/kernels/trace_grad_kernel.h"

#include <algorithm>

#include "paddle/phi/backends/cpu/cpu_context.h"
#include "paddle/phi/core/kernel_registry.h"
#include "paddle/phi/kernels/funcs/diagonal_walk.h"

namespace phi {

template <typename T, typename Context>
void TraceGradKernel(const Context& dev_ctx,
                     const DenseTensor& x,
                     const DenseTensor& out_grad,
                     int offset,
                     int axis1,
                     int axis2,
                     DenseTensor* x_grad) {
  T* dx = dev_ctx.template Alloc<T>(x_grad);
  std::fill_n(dx, x_grad->numel(), static_cast<T>(0));
  const T* dout = out_grad.data<T>();
  const funcs::DiagonalWalk walk(x.dims(), offset, axis1, axis2);
  for (int64_t diagonal = 0; diagonal < out_grad.numel(); ++diagonal) {
    const int64_t start = walk.start(diagonal);
    for (int64_t i = 0; i < walk.length(); ++i) {
      dx[start + i * walk.step()] = dout[diagonal];
    }
  }
}

}  // namespace phi

PD_REGISTER_KERNEL(
    trace_grad, CPU, ALL_LAYOUT, phi::TraceGradKernel, float, double) {}
