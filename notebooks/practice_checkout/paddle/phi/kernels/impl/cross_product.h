#pragma once

#include "paddle/phi/core/dense_tensor.h"

namespace phi {

// The cross products of the vectors of a and b that lie along the axis.
template <typename T, typename Context>
void CrossProduct(const Context& dev_ctx,
                  const DenseTensor& a,
                  const DenseTensor& b,
                  int axis,
                  DenseTensor* out) {
  T* result = dev_ctx.template Alloc<T>(out);
  const T* u = a.data<T>();
  const T* v = b.data<T>();
  const int rank = a.dims().size();
  const int64_t step = common::stride(a.dims())[(axis + rank) % rank];
  for (int64_t i = 0; i < a.numel(); ++i) {
    const int64_t part = i / step % 3;
    const int64_t next = i + ((part + 1) % 3 - part) * step;
    const int64_t last = i + ((part + 2) % 3 - part) * step;
    result[i] = u[next] * v[last] - u[last] * v[next];
  }
}

}  // namespace phi
