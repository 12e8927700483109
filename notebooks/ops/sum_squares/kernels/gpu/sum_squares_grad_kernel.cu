#include "paddle/phi/kernels/sum_squares_grad_kernel.h"

#include "paddle/phi/backends/gpu/gpu_context.h"
#include "paddle/phi/core/kernel_registry.h"
#include "paddle/phi/kernels/gpu/lane_products.h"

namespace phi {

template <typename T, typename Context>
void SumSquaresGradKernel(const Context& dev_ctx,
                          const DenseTensor& x,
                          const DenseTensor& out_grad,
                          int axis,
                          DenseTensor* x_grad) {
  LaunchScaleLanes<T>(dev_ctx, x, out_grad, axis, x_grad);
}

}  // namespace phi

PD_REGISTER_KERNEL(sum_squares_grad,
                   GPU,
                   ALL_LAYOUT,
                   phi::SumSquaresGradKernel,
                   float,
                   double,
                   phi::dtype::float16,
                   phi::dtype::bfloat16) {}
