#include "paddle/phi/kernels/minmax_grad_kernel.h"

#include <algorithm>

#include "paddle/phi/backends/cpu/cpu_context.h"
#include "paddle/phi/core/kernel_registry.h"
#include "paddle/phi/kernels/funcs/broadcast_source.h"

namespace phi {

template <typename T, typename Context>
void MinmaxGradKernel(const Context& dev_ctx,
                      const DenseTensor& x,
                      const DenseTensor& y,
                      const paddle::optional<DenseTensor>& low_grad,
                      const paddle::optional<DenseTensor>& high_grad,
                      DenseTensor* x_grad,
                      DenseTensor* y_grad) {
  // The gradient of a frozen input is a null pointer.
  T* dx = x_grad ? dev_ctx.template Alloc<T>(x_grad) : nullptr;
  T* dy = y_grad ? dev_ctx.template Alloc<T>(y_grad) : nullptr;
  if (dx) std::fill_n(dx, x.numel(), static_cast<T>(0));
  if (dy) std::fill_n(dy, y.numel(), static_cast<T>(0));
  const DenseTensor& either = low_grad ? *low_grad : *high_grad;
  const funcs::BroadcastSource in_x(x.dims(), either.dims());
  const funcs::BroadcastSource in_y(y.dims(), either.dims());
  const T* x_data = x.data<T>();
  const T* y_data = y.data<T>();
  const T* dlows = low_grad ? low_grad->data<T>() : nullptr;
  const T* dhighs = high_grad ? high_grad->data<T>() : nullptr;
  for (int64_t i = 0; i < either.numel(); ++i) {
    const T dlow = dlows ? dlows[i] : 0;
    const T dhigh = dhighs ? dhighs[i] : 0;
    const int64_t at_x = in_x(i);
    const int64_t at_y = in_y(i);
    const bool x_is_low = x_data[at_x] < y_data[at_y];
    // A broadcast element was used many times, and gets the sum of them all.
    if (dx) dx[at_x] += x_is_low ? dlow : dhigh;
    if (dy) dy[at_y] += x_is_low ? dhigh : dlow;
  }
}

}  // namespace phi

PD_REGISTER_KERNEL(
    minmax_grad, CPU, ALL_LAYOUT, phi::MinmaxGradKernel, float, double) {}
