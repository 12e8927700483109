#include "paddle/phi/kernels/trace_kernel.h"

#include "paddle/phi/backends/cpu/cpu_context.h"
#include "paddle/phi/core/kernel_registry.h"
#include "paddle/phi/kernels/funcs/diagonal_walk.h"

namespace phi {

template <typename T, typename Context>
void TraceKernel(const Context& dev_ctx,
                 const DenseTensor& x,
                 int offset,
                 int axis1,
                 int axis2,
                 DenseTensor* out) {
  T* sums = dev_ctx.template Alloc<T>(out);
  const T* x_data = x.data<T>();
  const funcs::DiagonalWalk walk(x.dims(), offset, axis1, axis2);
  // x may be empty while out is not: the trace of a 0 by 3 matrix is 0.
  for (int64_t diagonal = 0; diagonal < out->numel(); ++diagonal) {
    const int64_t start = walk.start(diagonal);
    T sum = 0;
    for (int64_t i = 0; i < walk.length(); ++i) {
      sum += x_data[start + i * walk.step()];
    }
    sums[diagonal] = sum;
  }
}

}  // namespace phi

PD_REGISTER_KERNEL(trace, CPU, ALL_LAYOUT, phi::TraceKernel, float, double) {}
