#include "paddle/phi/kernels/triu_indices_kernel.h"

#include <algorithm>

#include "paddle/phi/backends/cpu/cpu_context.h"
#include "paddle/phi/core/kernel_registry.h"

namespace phi {

template <typename T, typename Context>
void TriuIndicesKernel(const Context& dev_ctx,
                       int row,
                       int col,
                       int offset,
                       DataType dtype,
                       DenseTensor* out) {
  T* rows = dev_ctx.template Alloc<T>(out);
  if (out->numel() == 0) return;
  T* columns = rows + out->dims()[1];
  for (int64_t i = 0; i < row; ++i) {
    for (int64_t j = std::max<int64_t>(i + offset, 0); j < col; ++j) {
      *rows++ = static_cast<T>(i);
      *columns++ = static_cast<T>(j);
    }
  }
}

}  // namespace phi

PD_REGISTER_KERNEL(
    triu_indices, CPU, ALL_LAYOUT, phi::TriuIndicesKernel, int, int64_t) {}
