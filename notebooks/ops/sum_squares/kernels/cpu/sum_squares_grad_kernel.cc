#include "paddle/phi/kernels/sum_squares_grad_kernel.h"

#include "paddle/phi/backends/cpu/cpu_context.h"
#include "paddle/phi/core/kernel_registry.h"
#include "paddle/phi/kernels/funcs/lanes.h"

namespace phi {

template <typename T, typename Context>
void SumSquaresGradKernel(const Context& dev_ctx,
                          const DenseTensor& x,
                          const DenseTensor& out_grad,
                          int axis,
                          DenseTensor* x_grad) {
  const T* in = x.data<T>();
  const T* dout = out_grad.data<T>();
  T* dx = dev_ctx.template Alloc<T>(x_grad);
  const funcs::Lanes lanes(x.dims(), axis);
  for (int64_t lane = 0; lane < lanes.count(); ++lane) {
    for (int64_t i = 0; i < lanes.length(); ++i) {
      const int64_t at = lanes.index(lane, i);
      dx[at] = static_cast<T>(2) * in[at] * dout[lane];
    }
  }
}

}  // namespace phi

PD_REGISTER_KERNEL(sum_squares_grad,
                   CPU,
                   ALL_LAYOUT,
                   phi::SumSquaresGradKernel,
                   float,
                   double,
                   phi::dtype::float16,
                   phi::dtype::bfloat16) {}
