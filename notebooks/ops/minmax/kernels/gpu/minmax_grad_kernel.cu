#include "paddle/phi/kernels/minmax_grad_kernel.h"

#include "paddle/phi/backends/gpu/gpu_context.h"
#include "paddle/phi/backends/gpu/gpu_launch_config.h"
#include "paddle/phi/backends/gpu/gpu_primitives.h"
#include "paddle/phi/core/kernel_registry.h"
#include "paddle/phi/kernels/full_kernel.h"
#include "paddle/phi/kernels/funcs/broadcast_source.h"

namespace phi {

template <typename T>
__global__ void RouteGradients(const T* x,
                               funcs::BroadcastSource in_x,
                               const T* y,
                               funcs::BroadcastSource in_y,
                               const T* dlows,
                               const T* dhighs,
                               int64_t count,
                               T* dx,
                               T* dy) {
  CUDA_KERNEL_LOOP_TYPE(i, count, int64_t) {
    const T dlow = dlows ? dlows[i] : 0;
    const T dhigh = dhighs ? dhighs[i] : 0;
    const int64_t at_x = in_x(i);
    const int64_t at_y = in_y(i);
    const bool x_is_low = x[at_x] < y[at_y];
    // Many threads add to a broadcast element.
    if (dx) CudaAtomicAdd(&dx[at_x], x_is_low ? dlow : dhigh);
    if (dy) CudaAtomicAdd(&dy[at_y], x_is_low ? dhigh : dlow);
  }
}

template <typename T, typename Context>
void MinmaxGradKernel(const Context& dev_ctx,
                      const DenseTensor& x,
                      const DenseTensor& y,
                      const paddle::optional<DenseTensor>& low_grad,
                      const paddle::optional<DenseTensor>& high_grad,
                      DenseTensor* x_grad,
                      DenseTensor* y_grad) {
  // Full passes over the null pointer that a frozen input's gradient is.
  Full<T>(dev_ctx, common::vectorize(x.dims()), 0, x_grad);
  Full<T>(dev_ctx, common::vectorize(y.dims()), 0, y_grad);
  const DenseTensor& either = low_grad ? *low_grad : *high_grad;
  if (either.numel() == 0) return;
  auto config = backends::gpu::GetGpuLaunchConfig1D(dev_ctx, either.numel());
  RouteGradients<T>
      <<<config.block_per_grid, config.thread_per_block, 0, dev_ctx.stream()>>>(
          x.data<T>(),
          {x.dims(), either.dims()},
          y.data<T>(),
          {y.dims(), either.dims()},
          low_grad ? low_grad->data<T>() : nullptr,
          high_grad ? high_grad->data<T>() : nullptr,
          either.numel(),
          x_grad ? x_grad->data<T>() : nullptr,
          y_grad ? y_grad->data<T>() : nullptr);
}

}  // namespace phi

PD_REGISTER_KERNEL(
    minmax_grad, GPU, ALL_LAYOUT, phi::MinmaxGradKernel, float, double) {}
