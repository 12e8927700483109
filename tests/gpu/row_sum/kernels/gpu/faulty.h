// Each kernel has one fault. A comment names the line at which it is to show.
#pragma once

#include "paddle/phi/kernels/gpu/sound.h"

namespace phi {

__global__ void Unbounded(Matrix x, float* sums) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const float value = x.data[i];  // no_bounds_check
  if (i < x.rows * x.columns) atomicAdd(&sums[i / x.columns], value);
}

__global__ void Overrun(Matrix x, float* sums) {
  __shared__ float partial[kThreads / 2];
  partial[threadIdx.x] = x.Share();  // shared_overrun
  atomicAdd(&sums[blockIdx.x], partial[threadIdx.x]);
}

__global__ void NoBarrier(Matrix x, int left_out, float* sums) {
  __shared__ float partial[kThreads], scale;
  if (threadIdx.x == 0) scale = 1;
  if (left_out != 0) __syncthreads();
  partial[threadIdx.x] = scale * x.Share();  // no_barrier_after_leader
  if (left_out != 1) __syncthreads();
  for (int half = kThreads / 2; half > 0; half /= 2) {
    float* own = &partial[threadIdx.x];
    if (threadIdx.x < half)
      *own += own[half];  // no_barrier_after_load no_barrier_in_loop
    if (left_out != 2) __syncthreads();
  }
  if (threadIdx.x == 0) sums[blockIdx.x] = partial[0];
}

// Thread 0 happens to run first, so the sums are right.
__global__ void Unordered(Matrix x, float* sums) {
  __shared__ float total;
  if (threadIdx.x == 0) total = 0;
  atomicAdd(&total, x.Share());  // no_barrier_before_atomic
  __syncthreads();
  if (threadIdx.x == 0) sums[blockIdx.x] = total;
}

__global__ void NotAtomic(Matrix x, float* sums) {
  const int row = blockIdx.y;
  sums[row] += x.data[row * x.columns + blockIdx.x];  // no_atomic
}

__global__ void BarrierInBranch(Matrix x, float* sums) {
  __shared__ float partial[kThreads];
  partial[threadIdx.x] = x.Share();
  __syncthreads();
  for (int half = kThreads / 2; half > 0; half /= 2) {
    if (threadIdx.x < half) {
      partial[threadIdx.x] += partial[threadIdx.x + half];
      __syncthreads();  // barrier_in_branch
    }
  }
  if (threadIdx.x == 0) sums[blockIdx.x] = partial[0];
}

__global__ void TwoBarriers(Matrix x, float* sums) {
  if (threadIdx.x % 2) __syncthreads();  // two_barriers
  __syncthreads();
  atomicAdd(&sums[blockIdx.x], x.Share());
}

__global__ void WideMask(Matrix x, float* sums) {
  if (threadIdx.x < 16) __shfl_down_sync(~0u, 0, 1);  // wide_mask
  __syncthreads();
  atomicAdd(&sums[blockIdx.x], x.Share());
}

__global__ void StaleShared(Matrix x, float* sums) {
  __shared__ float total;
  atomicAdd(&total, x.Share());
  __syncthreads();
  sums[blockIdx.x] = total;
}

__global__ void Vectorised(Matrix x, float* sums) {
  const float* row = x.data + blockIdx.x * x.columns;
  float sum = 0;
  for (int i = 0; i + 1 < x.columns; i += 2) {
    float2 pair;
    const auto bits = *reinterpret_cast<const int64_t*>(row + i);  // misaligned
    memcpy(&pair, &bits, sizeof pair);
    sum += pair.x + pair.y;
  }
  sums[blockIdx.x] = sum + (x.columns % 2 ? row[x.columns - 1] : 0);
}

__global__ void Scaled(Matrix x, const float* scale, float* sums) {
  atomicAdd(&sums[blockIdx.x], *scale * x.Share());  // device_reads_host
}

// Whichever thread swaps last wins, which no race shows.
__global__ void LastWins(Matrix x, float* sums) {
  float sum = 0;
  for (int i = 0; i < x.columns; ++i) sum += x.data[blockIdx.x * x.columns + i];
  atomicExch(&sums[blockIdx.x], threadIdx.x == blockDim.x - 1 ? sum : 0);
}

__global__ void Endless(const int* zero) {
  while (*zero == 0) continue;  // endless
}

__global__ void NeverRaised(Matrix x, float* sums) {
  __shared__ volatile int is_raised;
  is_raised = 0;
  __syncthreads();
  while (!is_raised) continue;
}

__global__ void OutsideMask(Matrix x, float* sums) {
  __shfl_sync(0xFFFF, 0, 0);  // outside_mask
  atomicAdd(&sums[blockIdx.x], x.Share());
}

__global__ void TwoFunctions(Matrix x, float* sums) {
  if (threadIdx.x % 2) {
    __ballot_sync(~0u, true);
  } else {
    __shfl_sync(~0u, 0, 0);  // two_functions
  }
  atomicAdd(&sums[blockIdx.x], x.Share());
}

__global__ void HeapOverrun(Matrix x, float* sums) {
  float* shares = new float[2];
  shares[threadIdx.x % 3] = x.Share();  // heap_overrun
  atomicAdd(&sums[blockIdx.x], shares[threadIdx.x % 3]);
  delete[] shares;
}

// This is sound on a GPU that has room for all the blocks at once.
__global__ void AllBlocksMeet(Matrix x, int* count, float* sums) {
  if (threadIdx.x == 0) {
    atomicAdd(count, 1);
    while (atomicAdd(count, 0) < gridDim.x) continue;
  }
  __syncthreads();
  atomicAdd(&sums[blockIdx.x], x.Share());
}

}  // namespace phi
