#include "paddle/phi/kernels/library_sum_kernel.h"

#include "paddle/phi/core/kernel_registry.h"

namespace phi {

template <typename T, typename Context>
void LibrarySumKernel(const Context& dev_ctx,
                      const DenseTensor& x,
                      const std::string& way,
                      DenseTensor* out) {
  T* sums = dev_ctx.template Alloc<T>(out);
  for (int64_t row = 0; row < x.dims()[0]; ++row) sums[row] = 0;
  for (int64_t i = 0; i < x.numel(); ++i)
    sums[i / x.dims()[1]] += x.data<T>()[i];
}

}  // namespace phi

PD_REGISTER_KERNEL(library_sum, CPU, ALL_LAYOUT, phi::LibrarySumKernel, float) {
}
