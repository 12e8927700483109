#pragma once

#include "paddle/phi/core/meta_tensor.h"

namespace phi {

void UnchangedInferMeta(const MetaTensor& x, MetaTensor* out);

}  // namespace phi
