#include "paddle/phi/core/enforce.h"
#include "paddle/phi/core/meta_tensor.h"

namespace phi {

void FloorModInferMeta(const MetaTensor& x,
                       const MetaTensor& y,
                       MetaTensor* out) {
  PADDLE_ENFORCE_EQ(x.dims(),
                    y.dims(),
                    common::errors::InvalidArgument(
                        "The inputs of floor_mod must have the same shape."));
  out->share_meta(x);
}

}  // namespace phi
