#include "paddle/phi/kernels/bucket_sum_kernel.h"

#include "paddle/phi/backends/gpu/gpu_context.h"
#include "paddle/phi/backends/gpu/gpu_launch_config.h"
#include "paddle/phi/backends/gpu/gpu_primitives.h"
#include "paddle/phi/core/kernel_registry.h"
#include "paddle/phi/kernels/funcs/math_function.h"

namespace phi {

template <typename T>
__global__ void AddToBuckets(
    const T* x, const int64_t* index, int64_t count, int buckets, T* sums) {
  CUDA_KERNEL_LOOP_TYPE(i, count, int64_t) {
    PADDLE_ENFORCE(
        0 <= index[i] && index[i] < buckets,
        "An index of bucket_sum must be in [0, %d), but received %ld.",
        buckets,
        index[i]);
    CudaAtomicAdd(&sums[index[i]], x[i]);
  }
}

template <typename T, typename Context>
void BucketSumKernel(const Context& dev_ctx,
                     const DenseTensor& x,
                     const DenseTensor& index,
                     int buckets,
                     DenseTensor* out) {
  T* sums = dev_ctx.template Alloc<T>(out);
  funcs::SetConstant<Context, T>()(dev_ctx, out, static_cast<T>(0));
  if (x.numel() == 0) return;
  auto config = backends::gpu::GetGpuLaunchConfig1D(dev_ctx, x.numel());
  AddToBuckets<T>
      <<<config.block_per_grid, config.thread_per_block, 0, dev_ctx.stream()>>>(
          x.data<T>(), index.data<int64_t>(), x.numel(), buckets, sums);
}

}  // namespace phi

PD_REGISTER_KERNEL(
    bucket_sum, GPU, ALL_LAYOUT, phi::BucketSumKernel, float, double) {}
