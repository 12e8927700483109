#include "paddle/phi/kernels/softclip_kernel.h"

#include "paddle/phi/backends/gpu/gpu_context.h"
#include "paddle/phi/backends/gpu/gpu_launch_config.h"
#include "paddle/phi/core/kernel_registry.h"

namespace phi {

template <typename T>
__global__ void SoftclipEach(const T* in, T limit, int64_t count, T* y) {
  CUDA_KERNEL_LOOP_TYPE(i, count, int64_t) {
    y[i] = tanh(in[i] / limit) * limit;
  }
}

template <typename T, typename Context>
void SoftclipKernel(const Context& dev_ctx,
                    const DenseTensor& x,
                    float limit,
                    DenseTensor* out) {
  T* y = dev_ctx.template Alloc<T>(out);
  // A launch with no blocks is an error.
  if (x.numel() == 0) return;
  auto config = backends::gpu::GetGpuLaunchConfig1D(dev_ctx, x.numel());
  SoftclipEach<T>
      <<<config.block_per_grid, config.thread_per_block, 0, dev_ctx.stream()>>>(
          x.data<T>(), limit, x.numel(), y);
}

}  // namespace phi

PD_REGISTER_KERNEL(
    softclip, GPU, ALL_LAYOUT, phi::SoftclipKernel, float, double) {}
