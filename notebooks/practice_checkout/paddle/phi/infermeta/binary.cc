#include "paddle/phi/infermeta/binary.h"

#include "paddle/phi/core/enforce.h"

namespace phi {

void CrossInferMeta(const MetaTensor& x,
                    const MetaTensor& y,
                    int axis,
                    MetaTensor* out) {
  const int rank = x.dims().size();
  const bool is_axis = -rank <= axis && axis < rank;
  PADDLE_ENFORCE_EQ(
      is_axis && x.dims() == y.dims() && x.dims()[(axis + rank) % rank] == 3,
      true,
      common::errors::InvalidArgument(
          "cross needs equal shapes with 3 along axis %d, not [%s] and [%s].",
          axis,
          x.dims(),
          y.dims()));
  out->share_meta(x);
}

}  // namespace phi
