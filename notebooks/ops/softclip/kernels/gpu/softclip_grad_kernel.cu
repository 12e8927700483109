#include "paddle/phi/kernels/softclip_grad_kernel.h"

#include "paddle/phi/backends/gpu/gpu_context.h"
#include "paddle/phi/core/kernel_registry.h"
#include "paddle/phi/kernels/funcs/for_range.h"

namespace phi {

template <typename T>
struct SoftclipSlope {
  DEVICE void operator()(size_t i) const {
    const T sech = 1 / cosh(in[i] / limit);
    dx[i] = dy[i] * sech * sech;
  }

  const T* in;
  const T* dy;
  T limit;
  T* dx;
};

template <typename T, typename Context>
void SoftclipGradKernel(const Context& dev_ctx,
                        const DenseTensor& x,
                        const DenseTensor& out_grad,
                        float limit,
                        DenseTensor* x_grad) {
  T* dx = dev_ctx.template Alloc<T>(x_grad);
  // ForRange makes the launch, and makes none for an empty tensor.
  funcs::ForRange<Context> for_range(dev_ctx, x.numel());
  for_range(SoftclipSlope<T>{x.data<T>(), out_grad.data<T>(), limit, dx});
}

}  // namespace phi

PD_REGISTER_KERNEL(
    softclip_grad, GPU, ALL_LAYOUT, phi::SoftclipGradKernel, float, double) {}
