#include "paddle/phi/kernels/trace_grad_kernel.h"

#include "paddle/phi/backends/gpu/gpu_context.h"
#include "paddle/phi/backends/gpu/gpu_launch_config.h"
#include "paddle/phi/core/kernel_registry.h"
#include "paddle/phi/kernels/funcs/diagonal_walk.h"
#include "paddle/phi/kernels/funcs/math_function.h"

namespace phi {

template <typename T>
__global__ void SpreadOverDiagonals(const T* dout,
                                    funcs::DiagonalWalk walk,
                                    int64_t count,
                                    T* dx) {
  CUDA_KERNEL_LOOP_TYPE(i, count, int64_t) {
    const int64_t diagonal = i / walk.length();
    dx[walk.start(diagonal) + i % walk.length() * walk.step()] = dout[diagonal];
  }
}

template <typename T, typename Context>
void TraceGradKernel(const Context& dev_ctx,
                     const DenseTensor& x,
                     const DenseTensor& out_grad,
                     int offset,
                     int axis1,
                     int axis2,
                     DenseTensor* x_grad) {
  T* dx = dev_ctx.template Alloc<T>(x_grad);
  funcs::SetConstant<Context, T>()(dev_ctx, x_grad, static_cast<T>(0));
  const funcs::DiagonalWalk walk(x.dims(), offset, axis1, axis2);
  const int64_t count = out_grad.numel() * walk.length();
  if (count <= 0) return;
  auto config = backends::gpu::GetGpuLaunchConfig1D(dev_ctx, count);
  SpreadOverDiagonals<T>
      <<<config.block_per_grid, config.thread_per_block, 0, dev_ctx.stream()>>>(
          out_grad.data<T>(), walk, count, dx);
}

}  // namespace phi

PD_REGISTER_KERNEL(
    trace_grad, GPU, ALL_LAYOUT, phi::TraceGradKernel, float, double) {}
