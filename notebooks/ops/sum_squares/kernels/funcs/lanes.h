#pragma once

#include "paddle/common/ddim.h"
#include "paddle/common/hostdevice.h"

namespace phi {
namespace funcs {

// A dense tensor seen as lanes along one axis, one for each element of the
// result of reducing that axis.
class Lanes {
 public:
  Lanes(const DDim& dims, int axis) {
    if (axis < 0) axis += dims.size();
    for (int i = 0; i < dims.size(); ++i) {
      (i == axis ? length_ : count_) *= dims[i];
      if (i > axis) stride_ *= dims[i];
    }
  }

  HOSTDEVICE int64_t count() const { return count_; }
  HOSTDEVICE int64_t length() const { return length_; }

  HOSTDEVICE int64_t index(int64_t lane, int64_t position) const {
    return (lane / stride_ * length_ + position) * stride_ + lane % stride_;
  }

 private:
  int64_t count_ = 1;
  int64_t length_ = 1;
  int64_t stride_ = 1;
};

}  // namespace funcs
}  // namespace phi
