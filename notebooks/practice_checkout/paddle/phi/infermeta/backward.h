#pragma once

#include "paddle/phi/core/meta_tensor.h"

namespace phi {

void GeneralBinaryGradInferMeta(const MetaTensor& x,
                                const MetaTensor& y,
                                MetaTensor* x_grad,
                                MetaTensor* y_grad);

void GeneralTernaryGradInferMeta(const MetaTensor& x,
                                 const MetaTensor& y,
                                 const MetaTensor& z,
                                 MetaTensor* x_grad,
                                 MetaTensor* y_grad,
                                 MetaTensor* z_grad);

}  // namespace phi
