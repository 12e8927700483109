#pragma once

#include "paddle/phi/core/meta_tensor.h"

namespace phi {

void CrossInferMeta(const MetaTensor& x,
                    const MetaTensor& y,
                    int axis,
                    MetaTensor* out);

}  // namespace phi
