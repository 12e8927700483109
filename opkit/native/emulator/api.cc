// CUDA's runtime API, on the host. Everything is done by the time it returns.
#include <dlfcn.h>
#include <unwind.h>

#include <chrono>
#include <cstring>
#include <map>
#include <stdexcept>

#include "in_flight.h"
#include "memory.h"
#include "threads.h"

struct CUevent_st {
  std::chrono::steady_clock::time_point time;
};

namespace opkit::emulator {
namespace {

constexpr cudaDeviceProp kDevice = {};

cudaError_t last_error = cudaSuccess;
// The limit that cudaFuncSetAttribute has given, by kernel.
std::map<const void*, size_t> most_dynamic_shared;

cudaError_t Fail(cudaError_t error) { return last_error = error; }

bool Fits(dim3 sizes, const int (&limits)[3]) {
  return sizes.x - 1 < unsigned(limits[0]) &&
         sizes.y - 1 < unsigned(limits[1]) && sizes.z - 1 < unsigned(limits[2]);
}

// Static shared memory counts too. It is known only once the kernel has run,
// as the variables that its threads touched.
bool HasRoomFor(size_t static_bytes, size_t dynamic_bytes) {
  if (static_bytes > kDevice.sharedMemPerBlock) return false;
  const auto limit = most_dynamic_shared.empty()
                         ? most_dynamic_shared.end()
                         : most_dynamic_shared.find(
                               _Unwind_FindEnclosingFunction(kernel.place));
  if (limit == most_dynamic_shared.end()) {
    return static_bytes + dynamic_bytes <= kDevice.sharedMemPerBlock;
  }
  return dynamic_bytes <= limit->second &&
         static_bytes + dynamic_bytes <= kMostSharedBytes;
}

cudaError_t Validate(const gpu::LaunchShape& shape) {
  const unsigned count = shape.block.x * shape.block.y * shape.block.z;
  if (!Fits(shape.grid, kDevice.maxGridSize) ||
      !Fits(shape.block, kDevice.maxThreadsDim) ||
      count > unsigned(kDevice.maxThreadsPerBlock)) {
    return cudaErrorInvalidConfiguration;
  }
  return !HasRoomFor(0, shape.shared_bytes) || count > kernel.most_threads
             ? cudaErrorInvalidValue
             : cudaSuccess;
}

enum class Side { kHost, kDevice, kEither };

bool IsOn(Side side, const void* address, size_t size) {
  const Region* region = RegionNear(address);
  if (!region) return address && (side != Side::kDevice || IsStatic(address));
  return region->Holds(address, size) &&
         (side != Side::kHost || region->space == Space::kMapped);
}

cudaError_t New(Space space, void** pointer, size_t size) {
  try {
    if (size > kDevice.totalGlobalMem) throw std::bad_alloc();
    *pointer = size ? Allocate(space, size).data : nullptr;
    return cudaSuccess;
  } catch (const std::bad_alloc&) {
    return Fail(cudaErrorMemoryAllocation);
  }
}

// A kernel may use the library's static memory, where its constants and its
// __device__ variables are. But the host cannot take the address of those, so a
// pointer into it among the arguments is to a static of the host's. Each such
// word is moved far away, where any access through it is found.
void SpoilPointersToStatics(PendingKernel* pending) {
  Dl_info own, found;
  if (!dladdr(reinterpret_cast<void*>(pending->body), &own)) return;
  std::string& bytes = pending->arguments;
  for (size_t at = 0; at + sizeof(void*) <= bytes.size(); at += sizeof(void*)) {
    uintptr_t word;
    std::memcpy(&word, &bytes[at], sizeof word);
    const uintptr_t offset = word - reinterpret_cast<uintptr_t>(own.dli_fbase);
    if (offset >> 30 == 0 && dladdr(reinterpret_cast<void*>(word), &found) &&
        found.dli_fbase == own.dli_fbase) {
      word |= uintptr_t{1} << 62;
      std::memcpy(&bytes[at], &word, sizeof word);
    }
  }
}

cudaError_t Copy(void* to, const void* from, size_t size, cudaMemcpyKind kind) {
  if (size == 0) return cudaSuccess;
  const auto side = [kind](int device_bit) {
    return kind == cudaMemcpyDefault ? Side::kEither
           : kind & device_bit       ? Side::kDevice
                                     : Side::kHost;
  };
  if (!IsOn(side(cudaMemcpyHostToDevice), to, size) ||
      !IsOn(side(cudaMemcpyDeviceToHost), from, size)) {
    return Fail(cudaErrorInvalidValue);
  }
  const DeviceAccess access;
  std::memmove(to, from, size);
  return cudaSuccess;
}

}  // namespace

std::runtime_error UnsupportedError(const char* what) {
  return std::runtime_error("(Unsupported) " + Sentence(what));
}

void Unsupported(const char* what) { throw UnsupportedError(what); }

void SetKernel(const char* name,
               const char* file,
               unsigned most_threads,
               const void* arguments,
               size_t size,
               void (*body)(void*),
               void* place) {
  if (current) Unsupported("a launch from a kernel");
  const std::string copy(static_cast<const char*>(arguments), size);
  kernel = {name, file, most_threads, copy, body, place};
  SpoilPointersToStatics(&kernel);
}

void Launch(dim3 grid, dim3 block, size_t shared_bytes, cudaStream_t) {
  if (!kernel.body) Unsupported("a kernel whose __global__ is in a macro");
  const gpu::LaunchShape shape = {grid, block, shared_bytes};
  gpu::Evidence evidence;
  cudaError_t error = Validate(shape);
  if (error == cudaSuccess) {
    BeginSharedMemory(shared_bytes);
    error = RunGrid(grid, block, &evidence);
    if (!error && !HasRoomFor(StaticSharedBytes(), shared_bytes)) {
      error = cudaErrorInvalidValue;
      evidence.text = Sentence(
          "The kernel's __shared__ variables take another {count} bytes",
          {{"count", std::to_string(StaticSharedBytes())}});
    }
  }
  kernel.body = nullptr;
  if (error != cudaSuccess) gpu::CheckLaunch(Fail(error), shape, evidence);
}

cudaError_t SetAttribute(const void* function,
                         cudaFuncAttribute attribute,
                         int value) {
  if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize) {
    return cudaSuccess;
  }
  if (size_t(value) > kMostSharedBytes) return Fail(cudaErrorInvalidValue);
  most_dynamic_shared[function] = value;
  return cudaSuccess;
}

}  // namespace opkit::emulator

using namespace opkit::emulator;

void opkit::gpu::Prepare(const Conditions& given) {
  conditions = given;
  Synchronise();
}

void opkit::gpu::Confine(void* allocation, void* data, size_t size) {
  Region* region = RegionNear(allocation);
  region->data = static_cast<char*>(data);
  region->size = size;
}

opkit::gpu::Buffer opkit::gpu::FindBuffer(const void* address) {
  const Region* region = RegionNear(address);
  return region ? Buffer{region->data, region->size} : Buffer{};
}

cudaError_t cudaGetLastError() { return std::exchange(last_error, {}); }
cudaError_t cudaPeekAtLastError() { return last_error; }

cudaError_t cudaMalloc(void** pointer, size_t size) {
  return New(Space::kGlobal, pointer, size);
}

cudaError_t cudaMallocHost(void** pointer, size_t size) {
  return New(Space::kMapped, pointer, size);
}

cudaError_t cudaFree(void* pointer) {
  // Tensors are freed through here too, and Paddle's allocator does not wait.
  const Region* region = RegionNear(pointer);
  if (region && region->space == Space::kMapped) Synchronise();
  return !pointer || Free(pointer) ? cudaSuccess : Fail(cudaErrorInvalidValue);
}

cudaError_t cudaMemcpy(void* to,
                       const void* from,
                       size_t size,
                       cudaMemcpyKind kind) {
  Synchronise();
  return Copy(to, from, size, kind);
}

cudaError_t cudaMemcpyAsync(void* to,
                            const void* from,
                            size_t size,
                            cudaMemcpyKind kind,
                            cudaStream_t) {
  // A copy into pageable memory returns only when it is done.
  const bool is_to_pageable =
      !RegionNear(to) &&
      (kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyDefault);
  if (is_to_pageable) return cudaMemcpy(to, from, size, kind);
  NoteInFlight(from, size, false);
  NoteInFlight(to, size, true);
  return Copy(to, from, size, kind);
}

cudaError_t cudaDeviceSynchronize() {
  Synchronise();
  return cudaSuccess;
}

cudaError_t cudaMemset(void* to, int value, size_t size) {
  if (size == 0) return cudaSuccess;
  if (!IsOn(Side::kDevice, to, size)) return Fail(cudaErrorInvalidValue);
  const DeviceAccess access;
  std::memset(to, value, size);
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int) {
  const int values[] = {kDevice.maxThreadsPerBlock,
                        kDevice.maxGridSize[0],
                        kDevice.maxGridSize[1],
                        kDevice.maxGridSize[2],
                        kDevice.warpSize,
                        kDevice.multiProcessorCount,
                        kDevice.maxThreadsPerMultiProcessor,
                        int(kDevice.sharedMemPerBlock),
                        int(kDevice.sharedMemPerBlockOptin),
                        kDevice.major,
                        kDevice.minor};
  *value = values[attribute];
  return cudaSuccess;
}

cudaError_t cudaEventCreate(cudaEvent_t* event) {
  *event = new CUevent_st;
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t) {
  event->time = std::chrono::steady_clock::now();
  return cudaSuccess;
}

cudaError_t cudaEventElapsedTime(float* result,
                                 cudaEvent_t start,
                                 cudaEvent_t end) {
  using Milliseconds = std::chrono::duration<float, std::milli>;
  *result = Milliseconds(end->time - start->time).count();
  return cudaSuccess;
}
