#pragma once

#include <algorithm>

#include "paddle/phi/backends/gpu/gpu_context.h"
#include "paddle/phi/backends/gpu/gpu_launch_config.h"
#include "paddle/phi/common/amp_type_traits.h"
#include "paddle/phi/kernels/funcs/lanes.h"

namespace phi {

constexpr int kLaneThreads = 64;

// One block for each lane. Shared memory brings its threads' sums down to one
// for each thread of the first warp, and shuffles bring those down to one.
template <typename T>
__global__ void SumLaneProducts(
    const T* a, const T* b, funcs::Lanes lanes, int factor, T* sums) {
  using Wide = typename dtype::MPTypeTrait<T>::Type;
  __shared__ Wide partial[kLaneThreads];
  for (int64_t lane = blockIdx.x; lane < lanes.count(); lane += gridDim.x) {
    Wide sum = 0;
    for (int64_t i = threadIdx.x; i < lanes.length(); i += kLaneThreads) {
      const int64_t at = lanes.index(lane, i);
      sum += static_cast<Wide>(a[at]) * static_cast<Wide>(b[at]);
    }
    partial[threadIdx.x] = sum;
    __syncthreads();  // All are written before any is read.
    if (threadIdx.x < 32) {
      sum += partial[threadIdx.x + 32];
      for (int distance = 16; distance > 0; distance /= 2) {
        sum += __shfl_down_sync(0xffffffff, sum, distance);
      }
      if (threadIdx.x == 0) sums[lane] = static_cast<T>(factor * sum);
    }
    __syncthreads();  // All are read before the next lane writes over them.
  }
}

template <typename T>
__global__ void ScaleLanes(const T* x,
                           const T* scales,
                           funcs::Lanes lanes,
                           T* out) {
  CUDA_KERNEL_LOOP_TYPE(i, lanes.count() * lanes.length(), int64_t) {
    const int64_t lane = i % lanes.count();
    const int64_t at = lanes.index(lane, i / lanes.count());
    out[at] = static_cast<T>(2) * x[at] * scales[lane];
  }
}

// sums[lane] = factor * (the sum of a * b along the lane)
template <typename T>
void LaunchSumLaneProducts(const GPUContext& dev_ctx,
                           const DenseTensor& a,
                           const DenseTensor& b,
                           int axis,
                           int factor,
                           DenseTensor* sums) {
  T* data = dev_ctx.Alloc<T>(sums);
  if (sums->numel() == 0) return;
  const int64_t blocks = std::min<int64_t>(
      sums->numel(), dev_ctx.GetMaxPhysicalThreadCount() / kLaneThreads);
  SumLaneProducts<T><<<blocks, kLaneThreads, 0, dev_ctx.stream()>>>(
      a.data<T>(), b.data<T>(), {a.dims(), axis}, factor, data);
}

// out = 2 * x * (the scale of its lane)
template <typename T>
void LaunchScaleLanes(const GPUContext& dev_ctx,
                      const DenseTensor& x,
                      const DenseTensor& scales,
                      int axis,
                      DenseTensor* out) {
  T* data = dev_ctx.Alloc<T>(out);
  if (x.numel() == 0) return;
  auto config = backends::gpu::GetGpuLaunchConfig1D(dev_ctx, x.numel());
  ScaleLanes<T>
      <<<config.block_per_grid, config.thread_per_block, 0, dev_ctx.stream()>>>(
          x.data<T>(), scales.data<T>(), {x.dims(), axis}, data);
}

}  // namespace phi
