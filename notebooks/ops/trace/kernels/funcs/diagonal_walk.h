#pragma once

#include <algorithm>

#include "paddle/common/ddim.h"

namespace phi {
namespace funcs {

// Where the diagonals of a dense tensor lie. There is one for each position
// along the dimensions other than the two that span the matrices.
class DiagonalWalk {
 public:
  DiagonalWalk(const DDim& dims, int offset, int axis1, int axis2)
      : dims_(dims),
        strides_(common::stride(dims)),
        row_axis_(axis1 < 0 ? axis1 + dims.size() : axis1),
        column_axis_(axis2 < 0 ? axis2 + dims.size() : axis2),
        first_row_(std::max<int64_t>(-static_cast<int64_t>(offset), 0)),
        first_column_(std::max<int64_t>(offset, 0)) {}

  // Not positive if the offset lies outside the matrices.
  int64_t length() const {
    return std::min(dims_[row_axis_] - first_row_,
                    dims_[column_axis_] - first_column_);
  }

  int64_t step() const { return strides_[row_axis_] + strides_[column_axis_]; }

  int64_t start(int64_t diagonal) const {
    int64_t index = first_row_ * strides_[row_axis_] +
                    first_column_ * strides_[column_axis_];
    for (int axis = dims_.size() - 1; axis >= 0; --axis) {
      if (axis == row_axis_ || axis == column_axis_) continue;
      index += diagonal % dims_[axis] * strides_[axis];
      diagonal /= dims_[axis];
    }
    return index;
  }

 private:
  DDim dims_;
  DDim strides_;
  int row_axis_;
  int column_axis_;
  int64_t first_row_;
  int64_t first_column_;
};

}  // namespace funcs
}  // namespace phi
