#pragma once

#include "paddle/common/ddim.h"
#include "paddle/common/hostdevice.h"

namespace phi {
namespace funcs {

// Gives the element of a tensor of shape `dims` that lands at an index when the
// tensor is broadcast to `to`. It holds no DDim, which device code cannot use.
class BroadcastSource {
 public:
  BroadcastSource(const DDim& dims, const DDim& to) : rank_(dims.size()) {
    int64_t stride = 1;
    for (int back = 0; back < rank_; ++back) {
      const int64_t size = dims[rank_ - 1 - back];
      sizes_[back] = to[to.size() - 1 - back];
      strides_[back] = size == 1 ? 0 : stride;
      stride *= size;
    }
  }

  HOSTDEVICE int64_t operator()(int64_t index) const {
    int64_t source = 0;
    for (int back = 0; back < rank_; ++back) {
      source += index % sizes_[back] * strides_[back];
      index /= sizes_[back];
    }
    return source;
  }

 private:
  int rank_;
  int64_t sizes_[DDim::kMaxRank];
  int64_t strides_[DDim::kMaxRank];
};

}  // namespace funcs
}  // namespace phi
