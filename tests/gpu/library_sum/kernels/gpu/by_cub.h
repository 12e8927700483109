// Sums of rows by cub. A comment names the line at which a fault is to show.
#pragma once

#include "paddle/phi/backends/gpu/gpu_context.h"
#include "paddle/phi/kernels/empty_kernel.h"
#include "paddle/phi/kernels/funcs/cub.h"

namespace phi {

constexpr int kThreads = 64;

struct Rows {
  // This thread's share of its block's row.
  __device__ float Share() const {
    float sum = 0;
    for (int i = threadIdx.x; i < columns; i += blockDim.x) {
      sum += data[blockIdx.x * columns + i];
    }
    return sum;
  }

  // The offset of a row.
  __host__ __device__ int operator()(int row) const { return row * columns; }

  const float* data;
  int count, columns;
};

__global__ void ReduceTwice(Rows x, bool has_barrier, int writer, float* sums) {
  using Reduce = cub::BlockReduce<float, kThreads>;
  __shared__ Reduce::TempStorage storage;
  const float twice = Reduce(storage).Sum(2 * x.Share());
  if (has_barrier) __syncthreads();
  const float once = Reduce(storage).Reduce(x.Share(), cub::Sum());  // reused
  if (threadIdx.x == writer) sums[blockIdx.x] = twice - once;
}

__global__ void ScanBlock(Rows x, float* sums) {
  using Scan = cub::BlockScan<float, kThreads>;
  __shared__ Scan::TempStorage storage;
  float before, total;
  Scan(storage).ExclusiveSum(x.Share(), before, total);
  if (threadIdx.x == kThreads - 1)
    sums[blockIdx.x] = (before + x.Share() + total) / 2;
}

__global__ void SortBlock(Rows x, float* sums) {
  using Sort = cub::BlockRadixSort<int, kThreads, 1, float>;
  __shared__ Sort::TempStorage storage;
  int keys[] = {static_cast<int>(threadIdx.x * 5 % kThreads)};
  float shares[] = {x.Share()};
  Sort(storage).Sort(keys, shares, 0, 6);
  atomicAdd(&sums[blockIdx.x], keys[0] == threadIdx.x ? shares[0] : NAN);
}

__global__ void ReduceWarps(Rows x, float* sums) {
  using Reduce = cub::WarpReduce<double, 16>;
  __shared__ Reduce::TempStorage storage[kThreads / 16];
  const double sum = Reduce(storage[threadIdx.x / 16]).Sum(x.Share());
  if (threadIdx.x % 16 == 0) atomicAdd(&sums[blockIdx.x], sum);
}

// Calls an algorithm for the size of its storage, and then to do its work.
template <typename Algorithm>
void WithStorage(const GPUContext& dev_ctx, Algorithm algorithm) {
  size_t size = 0;
  PADDLE_ENFORCE_GPU_SUCCESS(algorithm(nullptr, size));
  DenseTensor storage = Empty<uint8_t>(dev_ctx, {static_cast<int64_t>(size)});
  PADDLE_ENFORCE_GPU_SUCCESS(algorithm(storage.data(), size));
}

inline auto OffsetsOf(Rows x) {
  using Numbers = cub::CountingInputIterator<int>;
  return cub::TransformInputIterator<int, Rows, Numbers>(Numbers(0), x);
}

inline void ReduceSegments(const GPUContext& dev_ctx, Rows x, float* sums) {
  const auto offsets = OffsetsOf(x);
  WithStorage(dev_ctx, [&](void* storage, size_t& size) {
    return cub::DeviceSegmentedReduce::Sum(  // too_many_segments
        storage,
        size,
        x.data,
        sums,
        x.count,
        offsets,
        offsets + 1,
        dev_ctx.stream());
  });
}

inline void ScanRows(const GPUContext& dev_ctx, Rows x, float* sums) {
  DenseTensor totals = Empty<float>(dev_ctx, {x.columns});
  float* last = totals.data<float>() + x.columns - 1;
  for (int row = 0; row < x.count; ++row) {
    WithStorage(dev_ctx, [&](void* storage, size_t& size) {
      return cub::DeviceScan::InclusiveSum(
          storage, size, x.data + x(row), totals.data<float>(), x.columns);
    });
    WithStorage(dev_ctx, [&](void* storage, size_t& size) {
      return cub::DeviceReduce::Max(storage, size, last, sums + row, 1);
    });
  }
}

__global__ void SumIfFalling(Rows x, float* sums) {
  const float* row = x.data + x(blockIdx.x);
  for (int i = 0; i < x.columns; ++i) {
    sums[blockIdx.x] += i > 0 && row[i - 1] < row[i] ? NAN : row[i];
  }
}

inline void SortRows(const GPUContext& dev_ctx, Rows x, float* sums) {
  DenseTensor sorted = Empty<float>(dev_ctx, {x.count, x.columns});
  float* keys = sorted.data<float>();
  const auto offsets = OffsetsOf(x);
  WithStorage(dev_ctx, [&](void* storage, size_t& size) {
    return cub::DeviceSegmentedRadixSort::SortKeysDescending(
        storage, size, x.data, keys, x(x.count), x.count, offsets, offsets + 1);
  });
  SumIfFalling<<<x.count, 1>>>({keys, x.count, x.columns}, sums);
}

}  // namespace phi
