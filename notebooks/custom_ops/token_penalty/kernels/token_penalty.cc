#include "token_penalty.h"

template <typename T>
void Run(paddle::Tensor& logits,
         paddle::Tensor& counts,
         const paddle::Tensor& last,
         float penalty) {
  const Penalise<T> work = {logits.data<T>(),
                            counts.data<int>(),
                            last.data<int64_t>(),
                            logits.shape()[1],
                            penalty};
#ifdef PADDLE_WITH_CUDA
  if (logits.is_gpu()) return PenaliseOnGpu(work, logits);
#endif
  for (int64_t i = 0, count = logits.numel(); i < count; ++i) work(i);
}

void TokenPenaltyForward(paddle::Tensor& logits,
                         paddle::Tensor& counts,
                         const paddle::Tensor& last,
                         float penalty) {
  if (logits.dtype() == paddle::DataType::FLOAT16) {
    Run<paddle::float16>(logits, counts, last, penalty);
  } else {
    Run<float>(logits, counts, last, penalty);
  }
}

PD_BUILD_OP(token_penalty)
    .Inputs({"logits", "counts", "last"})
    .Outputs({"logits_out", "counts_out"})
    .Attrs({"penalty: float"})
    .SetInplaceMap({{"logits", "logits_out"}, {"counts", "counts_out"}})
    .SetKernelFn(PD_KERNEL(TokenPenaltyForward));
