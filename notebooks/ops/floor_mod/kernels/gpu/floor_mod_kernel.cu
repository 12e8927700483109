#include "paddle/phi/kernels/floor_mod_kernel.h"

#include "paddle/phi/backends/gpu/gpu_context.h"
#include "paddle/phi/core/kernel_registry.h"
#include "paddle/phi/core/tensor_utils.h"
#include "paddle/phi/kernels/full_kernel.h"
#include "paddle/phi/kernels/funcs/elementwise_base.h"

namespace phi {

template <typename T>
struct FloorModFunctor {
  DEVICE T operator()(const T a, const T b) const {
    if (b == 0) *divides_by_zero = true;
    if (b == 0 || (std::is_signed_v<T> && b == static_cast<T>(-1))) return 0;
    const T rest = a % b;
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
  }

  bool* divides_by_zero;
};

template <typename T, typename Context>
void FloorModKernel(const Context& dev_ctx,
                    const DenseTensor& x,
                    const DenseTensor& y,
                    DenseTensor* out) {
  dev_ctx.template Alloc<T>(out);
  if (out->numel() == 0) return;
  // A kernel cannot throw, so it raises a flag that the host then fetches.
  DenseTensor flag = Full<bool>(dev_ctx, {1}, false);
  std::vector<DenseTensor*> outs = {out};
  funcs::ElementwiseKernel<T>(
      dev_ctx, {&x, &y}, &outs, FloorModFunctor<T>{flag.data<bool>()});
  DenseTensor on_host;
  Copy(dev_ctx, flag, CPUPlace(), true, &on_host);
  PADDLE_ENFORCE_EQ(*on_host.data<bool>(),
                    false,
                    common::errors::InvalidArgument(
                        "The divisors of floor_mod must not be zero."));
}

}  // namespace phi

PD_REGISTER_KERNEL(floor_mod,
                   GPU,
                   ALL_LAYOUT,
                   phi::FloorModKernel,
                   int64_t,
                   int,
                   int8_t,
                   uint8_t) {}
