#include "paddle/phi/kernels/bucket_sum_grad_kernel.h"

#include "paddle/phi/backends/gpu/gpu_context.h"
#include "paddle/phi/backends/gpu/gpu_launch_config.h"
#include "paddle/phi/core/kernel_registry.h"

namespace phi {

template <typename T>
__global__ void TakeFromBuckets(const T* dout,
                                const int64_t* index,
                                int64_t count,
                                T* dx) {
  CUDA_KERNEL_LOOP_TYPE(i, count, int64_t) { dx[i] = dout[index[i]]; }
}

template <typename T, typename Context>
void BucketSumGradKernel(const Context& dev_ctx,
                         const DenseTensor& x,
                         const DenseTensor& index,
                         const DenseTensor& out_grad,
                         DenseTensor* x_grad) {
  T* dx = dev_ctx.template Alloc<T>(x_grad);
  if (x.numel() == 0) return;
  auto config = backends::gpu::GetGpuLaunchConfig1D(dev_ctx, x.numel());
  TakeFromBuckets<T>
      <<<config.block_per_grid, config.thread_per_block, 0, dev_ctx.stream()>>>(
          out_grad.data<T>(), index.data<int64_t>(), x.numel(), dx);
}

}  // namespace phi

PD_REGISTER_KERNEL(
    bucket_sum_grad, GPU, ALL_LAYOUT, phi::BucketSumGradKernel, float, double) {
}
