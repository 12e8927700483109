// Kernels that are right, and that between them use what the emulator has.
#pragma once

#include "paddle/phi/backends/gpu/gpu_primitives.h"

namespace phi {

constexpr int kThreads = 64;

struct Matrix {
  // This thread's share of its block's row.
  __device__ float Share() const {
    float sum = 0;
    for (int i = threadIdx.x; i < columns; i += blockDim.x) {
      sum += data[blockIdx.x * columns + i];
    }
    return sum;
  }

  const float* data;
  int rows, columns;
};

template <int kCount>
__global__ void __launch_bounds__(kCount) Tree(Matrix x, float* sums) {
  __shared__ float partial[kCount], total;
  partial[threadIdx.x] = x.Share();
  for (int half = kCount / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
  }
  if (threadIdx.x == 0) total = partial[0];
  __syncthreads();
  sums[blockIdx.x] = total;  // By every thread, which is harmless.
}

template <typename T>
__global__ void Dynamic(Matrix x, T* sums) {
  extern __shared__ __align__(sizeof(T)) unsigned char bytes[];
  volatile T* partial = reinterpret_cast<T*>(bytes);
  partial[threadIdx.x] = x.Share();
  __syncthreads();
  if (threadIdx.x >= 32) return;
  for (int half = 32; half > 0; half /= 2) {
    const T other = partial[threadIdx.x + half];
    __syncwarp();
    partial[threadIdx.x] = partial[threadIdx.x] + other;
    __syncwarp();
  }
  if (threadIdx.x == 0) sums[blockIdx.x] = partial[0];
}

__global__ void Butterfly(Matrix x, float* sums) {
  double sum = x.Share();
  for (int bit = 1; bit < 16; bit *= 2) {
    sum += __shfl_xor_sync(~0u, sum, bit, 16);
  }
  const double halves = __shfl_sync(~0u, sum, 3) + __shfl_sync(~0u, sum, 19);
  if (threadIdx.x % 32 == 7) atomicAdd(&sums[blockIdx.x], halves);
}

__global__ void Scan(Matrix x, float* sums) {
  float sum = x.Share();
  for (int distance = 1; distance < 8; distance *= 2) {
    const float before = __shfl_up_sync(~0u, sum, distance, 8);
    if (threadIdx.x % 8 >= distance) sum += before;
  }
  if (threadIdx.x % 8 == 7) CudaAtomicAdd(&sums[blockIdx.x], sum);
}

__global__ void Grid(Matrix x, float* sums) {
  const int block =
      (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  const int thread =
      (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  const int threads = blockDim.x * blockDim.y * blockDim.z;
  const int step = gridDim.x * gridDim.y * gridDim.z * threads;
  for (int i = block * threads + thread; i < x.rows * x.columns; i += step) {
    atomicAdd(&sums[i / x.columns], __ldg(&x.data[i]));
  }
}

__global__ void EarlyReturn(Matrix x, float* sums) {
  static __shared__ float partial[kThreads];
  if (threadIdx.x >= x.columns) return;
  partial[threadIdx.x] = x.Share();
  __syncthreads();
  for (int i = 0; threadIdx.x == 0 && i < min(x.columns, kThreads); ++i) {
    sums[blockIdx.x] += partial[i];
  }
}

// The sum is spoilt unless every vote comes out as it must.
__global__ void Votes(Matrix x, float* sums) {
  const unsigned odd = __ballot_sync(~0u, threadIdx.x % 2);
  bool is_right =
      odd == 0xAAAAAAAA && __syncthreads_count(threadIdx.x < 5) == 5;
  is_right &= __syncthreads_or(threadIdx.x == 40) &&
              !__syncthreads_and(threadIdx.x != 40);
  is_right &= __any_sync(~0u, threadIdx.x % 32 == 9) &&
              !__all_sync(~0u, threadIdx.x % 32);
  is_right &=
      __match_any_sync(~0u, threadIdx.x / 4) == 15u << (threadIdx.x & 28);
  if (threadIdx.x % 2) is_right &= __popc(__ballot_sync(odd, true)) == 16;
  atomicAdd(&sums[blockIdx.x], is_right ? x.Share() : NAN);
}

// Each block leaves a part, and the one that ends last adds them up.
__global__ void LastBlock(Matrix x,
                          volatile float* parts,
                          int* ended,
                          float* sums) {
  const int row = blockIdx.x;
  for (int i = blockIdx.y; i < x.columns; i += gridDim.y) {
    parts[2 * row + blockIdx.y] += x.data[row * x.columns + i];
  }
  __threadfence();
  if (atomicAdd(&ended[row], 1) == 1) {
    sums[row] = parts[2 * row] + parts[2 * row + 1];
  }
}

__global__ void Listed(Matrix x, const int* order, float* sums) {
  for (int i = 0; i < x.columns; ++i) {
    sums[blockIdx.x] += x.data[blockIdx.x * x.columns + order[i]];
  }
}

}  // namespace phi
