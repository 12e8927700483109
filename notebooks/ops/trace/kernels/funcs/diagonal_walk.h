#pragma once

#include <algorithm>

#include "paddle/common/ddim.h"
#include "paddle/common/hostdevice.h"

namespace phi {
namespace funcs {

// Where the diagonals of a dense tensor lie. There is one for each position
// along the dimensions other than the two that span the matrices. It holds no
// DDim, which device code cannot use.
class DiagonalWalk {
 public:
  DiagonalWalk(const DDim& dims, int offset, int axis1, int axis2) {
    const DDim strides = common::stride(dims);
    const int row_axis = axis1 < 0 ? axis1 + dims.size() : axis1;
    const int column_axis = axis2 < 0 ? axis2 + dims.size() : axis2;
    const int64_t row = std::max<int64_t>(-static_cast<int64_t>(offset), 0);
    const int64_t column = std::max<int64_t>(offset, 0);
    length_ = std::min(dims[row_axis] - row, dims[column_axis] - column);
    step_ = strides[row_axis] + strides[column_axis];
    first_ = row * strides[row_axis] + column * strides[column_axis];
    for (int axis = dims.size() - 1; axis >= 0; --axis) {
      if (axis == row_axis || axis == column_axis) continue;
      sizes_[rank_] = dims[axis];
      strides_[rank_++] = strides[axis];
    }
  }

  // Not positive if the offset lies outside the matrices.
  HOSTDEVICE int64_t length() const { return length_; }

  HOSTDEVICE int64_t step() const { return step_; }

  HOSTDEVICE int64_t start(int64_t diagonal) const {
    int64_t index = first_;
    for (int i = 0; i < rank_; ++i) {
      index += diagonal % sizes_[i] * strides_[i];
      diagonal /= sizes_[i];
    }
    return index;
  }

 private:
  int64_t length_;
  int64_t step_;
  int64_t first_;
  // Of the other dimensions, innermost first.
  int rank_ = 0;
  int64_t sizes_[DDim::kMaxRank];
  int64_t strides_[DDim::kMaxRank];
};

}  // namespace funcs
}  // namespace phi
