#include "paddle/phi/kernels/trace_kernel.h"

#include "paddle/phi/backends/gpu/gpu_context.h"
#include "paddle/phi/backends/gpu/gpu_launch_config.h"
#include "paddle/phi/core/kernel_registry.h"
#include "paddle/phi/kernels/funcs/diagonal_walk.h"

namespace phi {

template <typename T>
__global__ void SumDiagonals(const T* x,
                             funcs::DiagonalWalk walk,
                             int64_t count,
                             T* sums) {
  CUDA_KERNEL_LOOP_TYPE(diagonal, count, int64_t) {
    const int64_t start = walk.start(diagonal);
    T sum = 0;
    for (int64_t i = 0; i < walk.length(); ++i) {
      sum += x[start + i * walk.step()];
    }
    sums[diagonal] = sum;
  }
}

template <typename T, typename Context>
void TraceKernel(const Context& dev_ctx,
                 const DenseTensor& x,
                 int offset,
                 int axis1,
                 int axis2,
                 DenseTensor* out) {
  T* sums = dev_ctx.template Alloc<T>(out);
  if (out->numel() == 0) return;
  const funcs::DiagonalWalk walk(x.dims(), offset, axis1, axis2);
  auto config = backends::gpu::GetGpuLaunchConfig1D(dev_ctx, out->numel());
  SumDiagonals<T>
      <<<config.block_per_grid, config.thread_per_block, 0, dev_ctx.stream()>>>(
          x.data<T>(), walk, out->numel(), sums);
}

}  // namespace phi

PD_REGISTER_KERNEL(trace, GPU, ALL_LAYOUT, phi::TraceKernel, float, double) {}
