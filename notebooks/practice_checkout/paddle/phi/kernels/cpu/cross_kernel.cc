#include "paddle/phi/kernels/cross_kernel.h"

#include "paddle/phi/backends/cpu/cpu_context.h"
#include "paddle/phi/core/kernel_registry.h"
#include "paddle/phi/kernels/impl/cross_product.h"

namespace phi {

template <typename T, typename Context>
void CrossKernel(const Context& dev_ctx,
                 const DenseTensor& x,
                 const DenseTensor& y,
                 int axis,
                 DenseTensor* out) {
  CrossProduct<T>(dev_ctx, x, y, axis, out);
}

}  // namespace phi

PD_REGISTER_KERNEL(cross, CPU, ALL_LAYOUT, phi::CrossKernel, float, double) {}
