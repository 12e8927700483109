#include <algorithm>
#include <vector>

#include "paddle/phi/core/enforce.h"
#include "paddle/phi/core/meta_tensor.h"

namespace phi {

void MinmaxInferMeta(const MetaTensor& x,
                     const MetaTensor& y,
                     MetaTensor* low,
                     MetaTensor* high) {
  const int rank = std::max(x.dims().size(), y.dims().size());
  // Shapes line up at their last dimensions, and a missing one counts as 1.
  const auto size_of = [rank](const DDim& dims, int axis) -> int64_t {
    const int own_axis = axis - (rank - dims.size());
    return own_axis < 0 ? 1 : dims[own_axis];
  };
  std::vector<int64_t> dims(rank);
  for (int axis = 0; axis < rank; ++axis) {
    const int64_t of_x = size_of(x.dims(), axis);
    const int64_t of_y = size_of(y.dims(), axis);
    // While a static graph is built, a size of -1 is not known yet.
    PADDLE_ENFORCE_EQ(
        of_x == of_y || std::abs(of_x) == 1 || std::abs(of_y) == 1,
        true,
        common::errors::InvalidArgument(
            "The inputs of minmax must broadcast, but are [%s] and [%s].",
            x.dims(),
            y.dims()));
    dims[axis] = of_y == 1 || (of_y == -1 && of_x != 1) ? of_x : of_y;
  }
  for (MetaTensor* out : {low, high}) {
    out->set_dims(common::make_ddim(dims));
    out->set_dtype(x.dtype());
  }
}

}  // namespace phi
