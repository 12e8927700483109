// What a custom op asks of a GPU build of Paddle, beyond ../custom/tensors.cc.
#include "gpu_device.h"
#include "paddle/phi/api/include/context_pool.h"
#include "paddle/phi/api/include/tensor.h"
#include "paddle/phi/core/cuda_stream.h"

gpuStream_t paddle::Tensor::stream() const {
  return opkit::gpu::TheContext().stream();
}

phi::CUDAStream* paddle::GetCurrentCUDAStream(const phi::Place&) {
  const auto id =
      reinterpret_cast<phi::StreamId>(opkit::gpu::TheContext().stream());
  static auto* stream = new phi::CUDAStream(phi::GPUPlace(), phi::Stream(id));
  return stream;
}
