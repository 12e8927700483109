// The GPU runtime is written against CUDA's API, which is either NVIDIA's or
// the emulator's. This is all else that it needs of the one or the other.
#pragma once

#include <cuda_runtime.h>

#include <string>

#include "../conditions.h"
#include "../faults.h"

namespace opkit::gpu {

// Defined by the platform.

void Prepare(const Conditions& conditions);
// Says that a kernel may use only `size` bytes of an allocation, from `data`.
void Confine(void* allocation, void* data, size_t size);

struct Buffer {
  char* data;
  size_t size;
};

// The device buffer in or beside which an address lies. Its data is null if
// there is none.
Buffer FindBuffer(const void* address);

// Defined in errors.cc, for the platform to call.

struct LaunchShape {
  dim3 grid;
  dim3 block;
  size_t shared_bytes;
};

// What the platform knows of a fault beyond its number.
struct Evidence {
  std::string text;
  Frames frames;
  bool is_out_of_bounds = false;
};

std::string Explain(cudaError_t error);

// To be called when a launch has failed or its kernel has ended. An error that
// leaves the context unusable ends the worker.
void CheckLaunch(cudaError_t error,
                 const LaunchShape& shape,
                 Evidence evidence = {});

// Throws or ends the worker unless `error` is success.
void Require(cudaError_t error);

}  // namespace opkit::gpu
