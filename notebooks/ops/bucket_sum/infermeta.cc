#include "paddle/phi/core/enforce.h"
#include "paddle/phi/core/meta_tensor.h"

namespace phi {

void BucketSumInferMeta(const MetaTensor& x,
                        const MetaTensor& index,
                        int buckets,
                        MetaTensor* out) {
  PADDLE_ENFORCE_EQ(
      x.dims().size() == 1 && x.dims() == index.dims(),
      true,
      common::errors::InvalidArgument(
          "The x and index of bucket_sum must be 1-D and of one length, "
          "but received the shapes [%s] and [%s].",
          x.dims(),
          index.dims()));
  PADDLE_ENFORCE_GE(
      buckets,
      0,
      common::errors::InvalidArgument(
          "The buckets of bucket_sum must not be negative, but received %d.",
          buckets));
  out->set_dims({buckets});
  out->set_dtype(x.dtype());
}

}  // namespace phi
