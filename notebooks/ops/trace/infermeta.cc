#include <vector>

#include "paddle/phi/core/enforce.h"
#include "paddle/phi/core/meta_tensor.h"

namespace phi {

void TraceInferMeta(
    const MetaTensor& x, int offset, int axis1, int axis2, MetaTensor* out) {
  const int rank = x.dims().size();
  const auto from_front = [rank](int axis) {
    PADDLE_ENFORCE_EQ(
        -rank <= axis && axis < rank,
        true,
        common::errors::OutOfRange(
            "An axis of trace must be in [%d, %d), but received %d.",
            -rank,
            rank,
            axis));
    return axis < 0 ? axis + rank : axis;
  };
  const int row_axis = from_front(axis1);
  const int column_axis = from_front(axis2);
  PADDLE_ENFORCE_NE(
      row_axis,
      column_axis,
      common::errors::InvalidArgument(
          "The two axes of trace must differ, but both name dimension %d.",
          row_axis));

  std::vector<int64_t> kept;
  for (int axis = 0; axis < rank; ++axis) {
    if (axis != row_axis && axis != column_axis) kept.push_back(x.dims()[axis]);
  }
  out->set_dims(common::make_ddim(kept));
  out->set_dtype(x.dtype());
}

}  // namespace phi
