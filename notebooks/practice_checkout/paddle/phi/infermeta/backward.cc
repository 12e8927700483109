#include "paddle/phi/infermeta/backward.h"

#include "paddle/phi/core/enforce.h"

namespace phi {

void GeneralBinaryGradInferMeta(const MetaTensor& x,
                                const MetaTensor& y,
                                MetaTensor* x_grad,
                                MetaTensor* y_grad) {
  if (x_grad) x_grad->share_meta(x);
  if (y_grad) y_grad->share_meta(y);
}

void GeneralTernaryGradInferMeta(const MetaTensor& x,
                                 const MetaTensor& y,
                                 const MetaTensor& z,
                                 MetaTensor* x_grad,
                                 MetaTensor* y_grad,
                                 MetaTensor* z_grad) {
  GeneralBinaryGradInferMeta(x, y, x_grad, y_grad);
  if (z_grad) z_grad->share_meta(z);
}

}  // namespace phi
