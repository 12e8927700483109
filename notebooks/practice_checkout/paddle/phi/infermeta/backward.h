#pragma once

#include "paddle/phi/core/meta_tensor.h"

namespace phi {

void GeneralBinaryGradInferMeta(const MetaTensor& x,
                                const MetaTensor& y,
                                MetaTensor* x_grad,
                                MetaTensor* y_grad);

}  // namespace phi
