#include "paddle/phi/kernels/floor_mod_kernel.h"

#include <type_traits>

#include "paddle/phi/backends/cpu/cpu_context.h"
#include "paddle/phi/core/kernel_registry.h"

namespace phi {

template <typename T, typename Context>
void FloorModKernel(const Context& dev_ctx,
                    const DenseTensor& x,
                    const DenseTensor& y,
                    DenseTensor* out) {
  T* result = dev_ctx.template Alloc<T>(out);
  const T* x_data = x.data<T>();
  const T* y_data = y.data<T>();
  for (int64_t i = 0; i < x.numel(); ++i) {
    const T a = x_data[i];
    const T b = y_data[i];
    PADDLE_ENFORCE_NE(b,
                      0,
                      common::errors::InvalidArgument(
                          "Divisor %d of floor_mod must not be zero.", i));
    // The least integer divided by -1 overflows, and the processor traps.
    const T rest = std::is_signed_v<T> && b == static_cast<T>(-1) ? 0 : a % b;
    result[i] = rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
  }
}

}  // namespace phi

PD_REGISTER_KERNEL(floor_mod,
                   CPU,
                   ALL_LAYOUT,
                   phi::FloorModKernel,
                   int64_t,
                   int,
                   int8_t,
                   uint8_t) {}
