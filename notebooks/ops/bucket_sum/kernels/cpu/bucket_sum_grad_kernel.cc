#include "paddle/phi/kernels/bucket_sum_grad_kernel.h"

#include "paddle/phi/backends/cpu/cpu_context.h"
#include "paddle/phi/core/kernel_registry.h"

namespace phi {

template <typename T, typename Context>
void BucketSumGradKernel(const Context& dev_ctx,
                         const DenseTensor& x,
                         const DenseTensor& index,
                         const DenseTensor& out_grad,
                         DenseTensor* x_grad) {
  T* dx = dev_ctx.template Alloc<T>(x_grad);
  const T* dout = out_grad.data<T>();
  const int64_t* chosen = index.data<int64_t>();
  for (int64_t i = 0; i < x.numel(); ++i) {
    dx[i] = dout[chosen[i]];
  }
}

}  // namespace phi

PD_REGISTER_KERNEL(
    bucket_sum_grad, CPU, ALL_LAYOUT, phi::BucketSumGradKernel, float, double) {
}
