#pragma once

#include "paddle/common/ddim.h"

namespace phi {
namespace funcs {

// The element of a tensor of shape `dims` that lands at `index` when the tensor
// is broadcast to `to`.
inline int64_t BroadcastSource(int64_t index,
                               const DDim& dims,
                               const DDim& to) {
  int64_t source = 0;
  int64_t stride = 1;
  for (int back = 1; back <= dims.size(); ++back) {
    const int64_t size = dims[dims.size() - back];
    const int64_t position = index % to[to.size() - back];
    index /= to[to.size() - back];
    if (size != 1) source += position * stride;
    stride *= size;
  }
  return source;
}

}  // namespace funcs
}  // namespace phi
