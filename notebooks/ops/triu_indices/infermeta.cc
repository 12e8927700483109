#include <algorithm>

#include "paddle/phi/core/enforce.h"
#include "paddle/phi/core/meta_tensor.h"

namespace phi {

void TriuIndicesInferMeta(
    int row, int col, int offset, DataType dtype, MetaTensor* out) {
  PADDLE_ENFORCE_GE(
      std::min(row, col),
      0,
      common::errors::InvalidArgument(
          "The sizes of triu_indices cannot be negative, but received %d by %d.",
          row,
          col));
  // Row i keeps the columns from i + offset on.
  int64_t count = 0;
  for (int64_t i = 0; i < row; ++i) {
    count += col - std::clamp<int64_t>(i + offset, 0, col);
  }
  out->set_dims(common::make_ddim({2, count}));
  out->set_dtype(dtype);
}

}  // namespace phi
