#include "token_penalty.h"

template <typename T>
__global__ void PenaliseKernel(Penalise<T> work, int64_t count) {
  const int64_t i = static_cast<int64_t>(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < count) work(i);
}

template <typename T>
void PenaliseOnGpu(const Penalise<T>& work, const paddle::Tensor& logits) {
  const int64_t count = logits.numel();
  if (count == 0) return;  // A launch with no blocks is an error.
  PenaliseKernel<<<(count + 255) / 256, 256, 0, logits.stream()>>>(work, count);
}

template void PenaliseOnGpu(const Penalise<float>&, const paddle::Tensor&);
template void PenaliseOnGpu(const Penalise<paddle::float16>&,
                            const paddle::Tensor&);
