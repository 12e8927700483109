#include "paddle/phi/core/enforce.h"
#include "paddle/phi/core/meta_tensor.h"

namespace phi {

void SumSquaresInferMeta(const MetaTensor& x, int axis, MetaTensor* out) {
  const int rank = x.dims().size();
  PADDLE_ENFORCE_EQ(
      -rank <= axis && axis < rank,
      true,
      common::errors::OutOfRange(
          "The axis of sum_squares must be in [%d, %d), but received %d.",
          -rank,
          rank,
          axis));
  std::vector<int64_t> dims = common::vectorize(x.dims());
  dims.erase(dims.begin() + (axis < 0 ? axis + rank : axis));
  out->set_dims(common::make_ddim(dims));
  out->set_dtype(x.dtype());
}

}  // namespace phi
