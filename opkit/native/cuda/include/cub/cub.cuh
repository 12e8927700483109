// The names that cub dropped with CUDA 13, and that Paddle's headers still use.
#pragma once

#include_next <cub/cub.cuh>

#if CUB_VERSION >= 300000
#include <thrust/iterator/constant_iterator.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#include <cuda/functional>

CUB_NAMESPACE_BEGIN

template <typename Value,
          typename Function,
          typename Iterator,
          typename Offset = ptrdiff_t>
using TransformInputIterator =
    thrust::transform_iterator<Function, Iterator, Value, Value>;

template <typename Value, typename Offset = ptrdiff_t>
using CountingInputIterator = thrust::counting_iterator<Value>;

template <typename Value, typename Offset = ptrdiff_t>
using ConstantInputIterator = thrust::constant_iterator<Value>;

using Sum = ::cuda::std::plus<>;
using Difference = ::cuda::std::minus<>;
using Division = ::cuda::std::divides<>;
using Max = ::cuda::maximum<>;
using Min = ::cuda::minimum<>;
using Equality = ::cuda::std::equal_to<>;
using Inequality = ::cuda::std::not_equal_to<>;

__device__ inline void CTA_SYNC() { __syncthreads(); }
__device__ inline unsigned LaneId() { return ::cuda::ptx::get_sreg_laneid(); }
__device__ inline unsigned LaneMaskLt() {
  return ::cuda::ptx::get_sreg_lanemask_lt();
}

CUB_NAMESPACE_END
#endif
