#include "paddle/phi/kernels/minmax_kernel.h"

#include "paddle/phi/backends/gpu/gpu_context.h"
#include "paddle/phi/backends/gpu/gpu_launch_config.h"
#include "paddle/phi/core/kernel_registry.h"
#include "paddle/phi/kernels/funcs/broadcast_source.h"

namespace phi {

template <typename T>
__global__ void OrderPairs(const T* x,
                           funcs::BroadcastSource in_x,
                           const T* y,
                           funcs::BroadcastSource in_y,
                           int64_t count,
                           T* lows,
                           T* highs) {
  CUDA_KERNEL_LOOP_TYPE(i, count, int64_t) {
    const T a = x[in_x(i)];
    const T b = y[in_y(i)];
    const bool a_is_nan = a != a;
    lows[i] = a < b || a_is_nan ? a : b;
    highs[i] = a > b || a_is_nan ? a : b;
  }
}

template <typename T, typename Context>
void MinmaxKernel(const Context& dev_ctx,
                  const DenseTensor& x,
                  const DenseTensor& y,
                  DenseTensor* low,
                  DenseTensor* high) {
  T* lows = dev_ctx.template Alloc<T>(low);
  T* highs = dev_ctx.template Alloc<T>(high);
  if (low->numel() == 0) return;
  auto config = backends::gpu::GetGpuLaunchConfig1D(dev_ctx, low->numel());
  OrderPairs<T>
      <<<config.block_per_grid, config.thread_per_block, 0, dev_ctx.stream()>>>(
          x.data<T>(),
          {x.dims(), low->dims()},
          y.data<T>(),
          {y.dims(), low->dims()},
          low->numel(),
          lows,
          highs);
}

}  // namespace phi

PD_REGISTER_KERNEL(
    minmax, GPU, ALL_LAYOUT, phi::MinmaxKernel, float, double, int64_t, bool) {}
