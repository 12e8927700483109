#include "paddle/phi/kernels/minmax_kernel.h"

#include "paddle/phi/backends/cpu/cpu_context.h"
#include "paddle/phi/core/kernel_registry.h"
#include "paddle/phi/kernels/funcs/broadcast_source.h"

namespace phi {

template <typename T, typename Context>
void MinmaxKernel(const Context& dev_ctx,
                  const DenseTensor& x,
                  const DenseTensor& y,
                  DenseTensor* low,
                  DenseTensor* high) {
  T* lows = dev_ctx.template Alloc<T>(low);
  T* highs = dev_ctx.template Alloc<T>(high);
  const funcs::BroadcastSource in_x(x.dims(), low->dims());
  const funcs::BroadcastSource in_y(y.dims(), low->dims());
  const T* x_data = x.data<T>();
  const T* y_data = y.data<T>();
  for (int64_t i = 0; i < low->numel(); ++i) {
    const T a = x_data[in_x(i)];
    const T b = y_data[in_y(i)];
    // Comparisons with NaN are false, which picks b. So only a needs a test.
    const bool a_is_nan = a != a;
    lows[i] = a < b || a_is_nan ? a : b;
    highs[i] = a > b || a_is_nan ? a : b;
  }
}

}  // namespace phi

PD_REGISTER_KERNEL(
    minmax, CPU, ALL_LAYOUT, phi::MinmaxKernel, float, double, int64_t, bool) {}
