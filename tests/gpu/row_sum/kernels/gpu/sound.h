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

__global__ void OnHeap(Matrix x, float* sums) {
  float* share = static_cast<float*>(malloc(sizeof(float)));
  float* copies = new float[2];
  *share = copies[1] = x.Share();
  atomicAdd(&sums[blockIdx.x], (*share + copies[1]) / 2);
  delete[] copies;
  free(share);
}

// Each thread waits for the one after it, within its warp and across warps.
__global__ void Relay(Matrix x, float* sums) {
  __shared__ volatile int turn;
  __shared__ volatile float total;
  if (threadIdx.x == 0) turn = kThreads - 1, total = 0;
  __syncthreads();
  const float share = x.Share();
  while (turn != threadIdx.x) continue;
  total = total + share;
  if (threadIdx.x == 0) sums[blockIdx.x] = total;
  __threadfence_block();
  turn = threadIdx.x - 1;
}

// The first thread waits for all the others to be counted.
__global__ void Counted(Matrix x, float* sums) {
  __shared__ int count;
  __shared__ float shares[kThreads];
  if (threadIdx.x == 0) count = 0;
  __syncthreads();
  shares[threadIdx.x] = x.Share();
  __threadfence_block();
  atomicAdd(&count, 1);
  if (threadIdx.x != 0) return;
  while (atomicAdd(&count, 0) < kThreads) continue;
  for (float share : shares) sums[blockIdx.x] += share;
}

// The first warp votes on a flag until the second has raised it.
__global__ void Polled(Matrix x, float* sums) {
  __shared__ volatile int is_raised;
  if (threadIdx.x == 0) is_raised = 0;
  __syncthreads();
  if (threadIdx.x == 32) atomicExch(const_cast<int*>(&is_raised), 1);
  while (threadIdx.x < 32 && !__all_sync(~0u, is_raised)) continue;
  atomicAdd(&sums[blockIdx.x], x.Share());
}

// It has 32 KiB of static shared memory, and whatever the launch adds.
template <int kVariant>
__global__ void Roomy(Matrix x, float* sums) {
  __shared__ float fixed[8192];
  extern __shared__ float added[];
  fixed[threadIdx.x * 100] = added[threadIdx.x] = x.Share();
  __syncthreads();
  const int other = kThreads - 1 - threadIdx.x;
  atomicAdd(&sums[blockIdx.x], (fixed[other * 100] + added[other]) / 2);
}

// Lanes may meet in one function from two places.
__global__ void TwoPlaces(Matrix x, float* sums) {
  float share = x.Share();
  if (threadIdx.x % 2) {
    share = __shfl_xor_sync(~0u, share, 1);
  } else {
    share = -__shfl_xor_sync(~0u, -share, 1);
  }
  atomicAdd(&sums[blockIdx.x], -share);
}

__global__ void InPtx(Matrix x, float* sums) {
  unsigned lane, digit;
  asm("mov.u32 %0, %%laneid;" : "=r"(lane));
  asm("bfe.u32 %0, %1, 4, %2;" : "=r"(digit) : "r"(lane << 4), "r"(5));
  atomicAdd(&sums[blockIdx.x], digit == threadIdx.x % 32 ? x.Share() : NAN);
}

}  // namespace phi
