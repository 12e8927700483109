#pragma once

#include <cuda_runtime.h>

namespace Eigen {

// An expression that is assigned on this runs as device code.
struct GpuDevice {
  cudaStream_t stream() const { return nullptr; }
  void synchronize() const { cudaDeviceSynchronize(); }
  int getNumGpuMultiProcessors() const {
    return cudaDeviceProp().multiProcessorCount;
  }
};

}  // namespace Eigen
