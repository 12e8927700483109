#include "paddle/phi/kernels/sum_squares_double_grad_kernel.h"

#include "paddle/phi/backends/gpu/gpu_context.h"
#include "paddle/phi/core/kernel_registry.h"
#include "paddle/phi/kernels/gpu/lane_products.h"

namespace phi {

template <typename T, typename Context>
void SumSquaresDoubleGradKernel(const Context& dev_ctx,
                                const DenseTensor& x,
                                const DenseTensor& grad_out,
                                const DenseTensor& grad_x_grad,
                                int axis,
                                DenseTensor* x_grad,
                                DenseTensor* grad_out_grad) {
  if (x_grad) LaunchScaleLanes<T>(dev_ctx, grad_x_grad, grad_out, axis, x_grad);
  if (grad_out_grad) {
    LaunchSumLaneProducts<T>(dev_ctx, grad_x_grad, x, axis, 2, grad_out_grad);
  }
}

}  // namespace phi

PD_REGISTER_KERNEL(sum_squares_double_grad,
                   GPU,
                   ALL_LAYOUT,
                   phi::SumSquaresDoubleGradKernel,
                   float,
                   double,
                   phi::dtype::float16,
                   phi::dtype::bfloat16) {}
