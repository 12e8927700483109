#include "paddle/phi/kernels/cross_grad_kernel.h"

#include "paddle/phi/backends/cpu/cpu_context.h"
#include "paddle/phi/core/kernel_registry.h"
#include "paddle/phi/kernels/impl/cross_product.h"

namespace phi {

template <typename T, typename Context>
void CrossGradKernel(const Context& dev_ctx,
                     const DenseTensor& x,
                     const DenseTensor& y,
                     const DenseTensor& out_grad,
                     int axis,
                     DenseTensor* x_grad,
                     DenseTensor* y_grad) {
  CrossProduct<T>(dev_ctx, y, out_grad, axis, x_grad);
  CrossProduct<T>(dev_ctx, out_grad, x, axis, y_grad);
}

}  // namespace phi

PD_REGISTER_KERNEL(
    cross_grad, CPU, ALL_LAYOUT, phi::CrossGradKernel, float, double) {}
