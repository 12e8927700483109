// Kernels that never call cuDNN still ask this header for the type in which to
// accumulate. That is all of it that the kit has.
#pragma once

#include <cudnn.h>

#include <type_traits>

#include "paddle/phi/common/bfloat16.h"
#include "paddle/phi/common/float16.h"
#include "paddle/phi/core/dense_tensor.h"

namespace phi::backends::gpu {

template <typename T>
struct CudnnDataType {
  using BatchNormParamType =
      std::conditional_t<std::is_same_v<T, double>, double, float>;
  using ScalingParamType = const BatchNormParamType;
};

}  // namespace phi::backends::gpu
