#include "paddle/phi/kernels/sum_squares_double_grad_kernel.h"

#include "paddle/phi/backends/cpu/cpu_context.h"
#include "paddle/phi/common/amp_type_traits.h"
#include "paddle/phi/core/kernel_registry.h"
#include "paddle/phi/kernels/funcs/lanes.h"

namespace phi {

// The gradient of grad_x = 2 * x * grad_out, for each of its two inputs.
template <typename T, typename Context>
void SumSquaresDoubleGradKernel(const Context& dev_ctx,
                                const DenseTensor& x,
                                const DenseTensor& grad_out,
                                const DenseTensor& grad_x_grad,
                                int axis,
                                DenseTensor* x_grad,
                                DenseTensor* grad_out_grad) {
  using Wide = typename dtype::MPTypeTrait<T>::Type;
  T* dx = x_grad ? dev_ctx.template Alloc<T>(x_grad) : nullptr;
  T* ddout = grad_out_grad ? dev_ctx.template Alloc<T>(grad_out_grad) : nullptr;
  const T* ddx = grad_x_grad.data<T>();
  const funcs::Lanes lanes(x.dims(), axis);
  const T* x_data = x.data<T>();
  const T* dout = grad_out.data<T>();
  for (int64_t lane = 0; lane < lanes.count(); ++lane) {
    Wide sum = 0;
    for (int64_t i = 0; i < lanes.length(); ++i) {
      const int64_t at = lanes.index(lane, i);
      if (dx) dx[at] = static_cast<T>(2) * ddx[at] * dout[lane];
      sum += static_cast<Wide>(ddx[at]) * static_cast<Wide>(x_data[at]);
    }
    if (ddout) ddout[lane] = static_cast<T>(2 * sum);
  }
}

}  // namespace phi

PD_REGISTER_KERNEL(sum_squares_double_grad,
                   CPU,
                   ALL_LAYOUT,
                   phi::SumSquaresDoubleGradKernel,
                   float,
                   double,
                   phi::dtype::float16,
                   phi::dtype::bfloat16) {}
