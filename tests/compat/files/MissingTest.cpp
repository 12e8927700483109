// What Paddle 3.3.1 lacks, in tests and in a helper, beside what it has.
#include <ATen/ATen.h>
#include <ATen/ops/relu.h>

#include "line.h"

static int64_t Flattened(const at::Tensor& tensor) {
  return tensor.flatten().dim();
}

TEST(Missing, Function) {
  OPEN("Function") << at::relu(at::ones({2})).dim() << "\n";
}
TEST(Missing, Helper) { OPEN("Helper") << Flattened(at::ones({2, 3})) << "\n"; }
TEST(Missing, Overload) {
  OPEN("Overload") << at::ones({1, 2}).squeeze().dim() << "\n";
}
TEST(Missing, Typo) {
  OPEN("Typo") << at::ones({2}).nmel() << "\n";  // typo
}
TEST(Missing, Present) { OPEN("Present") << at::ones({2, 3}).numel() << "\n"; }
#ifdef WITH_NEWER_PADDLE
TEST(Missing, Awaited) {
  OPEN("Awaited") << at::neg(at::ones({2})).dim() << "\n";
}
#endif
