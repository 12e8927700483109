// Compiles once Paddle declares at::relu. torch's headers are slow, and are not
// what is tried here.
#include "line.h"

#if USE_PADDLE_API
#include <ATen/core/Tensor.h>
#include <ATen/ops/relu.h>
#endif

TEST(Newer, Declared) {
#if USE_PADDLE_API
  using Result = decltype(at::relu(at::Tensor()));
#endif
  OPEN("Declared") << "1\n";
}
