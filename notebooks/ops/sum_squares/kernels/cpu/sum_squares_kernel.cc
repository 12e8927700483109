#include "paddle/phi/kernels/sum_squares_kernel.h"

#include "paddle/phi/backends/cpu/cpu_context.h"
#include "paddle/phi/common/amp_type_traits.h"
#include "paddle/phi/core/kernel_registry.h"
#include "paddle/phi/kernels/funcs/lanes.h"

namespace phi {

template <typename T, typename Context>
void SumSquaresKernel(const Context& dev_ctx,
                      const DenseTensor& x,
                      int axis,
                      DenseTensor* out) {
  // float for a half type, in which a long sum would stop growing.
  using Wide = typename dtype::MPTypeTrait<T>::Type;
  const T* in = x.data<T>();
  T* sums = dev_ctx.template Alloc<T>(out);
  const funcs::Lanes lanes(x.dims(), axis);
  for (int64_t lane = 0; lane < lanes.count(); ++lane) {
    Wide sum = static_cast<Wide>(0);
    for (int64_t i = 0; i < lanes.length(); ++i) {
      const Wide value = static_cast<Wide>(in[lanes.index(lane, i)]);
      sum += value * value;
    }
    sums[lane] = static_cast<T>(sum);
  }
}

}  // namespace phi

PD_REGISTER_KERNEL(sum_squares,
                   CPU,
                   ALL_LAYOUT,
                   phi::SumSquaresKernel,
                   float,
                   double,
                   phi::dtype::float16,
                   phi::dtype::bfloat16) {}
