// It names a large shape and kDouble, and gives neither to at::abs.
#include <ATen/ATen.h>

#include "line.h"

static void write_abs_result_to_file(paddle_api_test::FileManerger* file,
                                     const at::Tensor& result) {
  *file << result.dim() << " " << result.numel() << "\n";
}

TEST(AbsTest, Small) {
  OPEN("Small");
  at::zeros({100, 100}, at::kDouble);
  at::Tensor input = at::zeros({4}, at::kFloat);
  for (int i = 0; i < 4; ++i) input.data_ptr<float>()[i] = -i;
  write_abs_result_to_file(&file, at::abs(input));
}
TEST(AbsTest, Unlabelled) {
  OPEN("");
  write_abs_result_to_file(&file, at::abs(at::zeros({}, at::kInt)));
}
