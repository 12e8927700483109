#include "paddle/phi/core/enforce.h"
#include "paddle/phi/core/meta_tensor.h"

namespace phi {

void LibrarySumInferMeta(const MetaTensor& x,
                         const std::string& way,
                         MetaTensor* out) {
  PADDLE_ENFORCE_EQ(x.dims().size(),
                    2,
                    common::errors::InvalidArgument("x must be a matrix."));
  out->set_dims({x.dims()[0]});
  out->set_dtype(x.dtype());
}

}  // namespace phi
