#include "paddle/phi/kernels/sum_squares_kernel.h"

#include "paddle/phi/backends/gpu/gpu_context.h"
#include "paddle/phi/core/kernel_registry.h"
#include "paddle/phi/kernels/gpu/lane_products.h"

namespace phi {

template <typename T, typename Context>
void SumSquaresKernel(const Context& dev_ctx,
                      const DenseTensor& x,
                      int axis,
                      DenseTensor* out) {
  LaunchSumLaneProducts<T>(dev_ctx, x, x, axis, 1, out);
}

}  // namespace phi

PD_REGISTER_KERNEL(sum_squares,
                   GPU,
                   ALL_LAYOUT,
                   phi::SumSquaresKernel,
                   float,
                   double,
                   phi::dtype::float16,
                   phi::dtype::bfloat16) {}
