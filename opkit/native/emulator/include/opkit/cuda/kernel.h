// Kernels, launches, shared memory and barriers.
#pragma once

#include <assert.h>
#include <float.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>

#include <type_traits>

#include "opkit/cuda/api.h"
#include "opkit/cuda/vectors.h"

#define __global__
#define __device__
#define __host__
#define __constant__
#define __managed__
#define __grid_constant__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))

extern uint3 threadIdx, blockIdx;
extern dim3 blockDim, gridDim;
constexpr int warpSize = 32;

void __syncthreads();
int __syncthreads_count(int predicate);
int __syncthreads_and(int predicate);
int __syncthreads_or(int predicate);
void __threadfence();
inline void __threadfence_block() { __threadfence(); }
inline void __threadfence_system() { __threadfence(); }

namespace opkit::emulator {

bool IsOnDevice();
// Has the run reported as skipped.
[[noreturn]] void Unsupported(const char* what);
[[noreturn]] void Trap();

// Calling a __global__ function only records its body and arguments, so the
// host converts them once, as under nvcc. Launch then runs it.
void SetKernel(const char* name,
               const char* file,
               unsigned most_threads,
               const void* arguments,
               size_t size,
               void (*body)(void* arguments),
               void* place);
void Launch(dim3 grid, dim3 block, size_t shared = 0, cudaStream_t = nullptr);

template <typename Body>
void Record(const char* name,
            unsigned most_threads,
            const Body& body,
            const char* file = __builtin_FILE()) {
  const auto run = [](void* copy) { (*static_cast<Body*>(copy))(); };
  SetKernel(name,
            file,
            most_threads,
            &body,
            sizeof body,
            run,
            __builtin_return_address(0));
}

// These tell a thread that leaves early from one that skips a barrier.
void NoteReturn();
void NoteEnd();

void* NewShared(size_t size, size_t element_size, const char* name);
void* DynamicShared();

template <typename T>
T& Shared(const char* name) {
  using Element = std::remove_all_extents_t<T>;
  return *static_cast<T*>(NewShared(sizeof(T), sizeof(Element), name));
}

template <typename T>
T& ExternShared() {
  return *static_cast<T*>(DynamicShared());
}

}  // namespace opkit::emulator

[[noreturn]] inline void __trap() { opkit::emulator::Trap(); }

inline cudaError_t cudaStreamWaitEvent(cudaStream_t,
                                       cudaEvent_t,
                                       unsigned = 0) {
  opkit::emulator::Unsupported("several streams");
}

// The one attribute lets a kernel begin before the last has ended. Here it
// waits.
enum cudaLaunchAttributeID {
  cudaLaunchAttributeProgrammaticStreamSerialization
};

struct cudaLaunchAttribute {
  cudaLaunchAttributeID id;
  struct {
    int programmaticStreamSerializationAllowed;
  } val;
};

struct cudaLaunchConfig_t {
  dim3 gridDim, blockDim;
  size_t dynamicSmemBytes;
  cudaStream_t stream;
  cudaLaunchAttribute* attrs;
  unsigned numAttrs;
};

template <typename Kernel, typename... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config,
                               Kernel kernel,
                               Arguments&&... arguments) {
  kernel(arguments...);
  opkit::emulator::Launch(
      config->gridDim, config->blockDim, config->dynamicSmemBytes);
  return cudaPeekAtLastError();
}

inline void __nanosleep(unsigned) {}

// These differ only in what they ask of the caches.
#define OPKIT_LOAD(name)     \
  template <typename T>      \
  T name(const T* address) { \
    return *address;         \
  }

OPKIT_LOAD(__ldg)
OPKIT_LOAD(__ldca)
OPKIT_LOAD(__ldcg)
OPKIT_LOAD(__ldcs)
#undef OPKIT_LOAD
