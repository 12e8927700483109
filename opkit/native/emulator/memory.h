// The memory that a kernel may touch.
#pragma once

#include <cstddef>
#include <string>

#include "../faults.h"
#include "races.h"

namespace opkit::emulator {

enum class Space {
  kGlobal,  // The host cannot reach it.
  kShared,
  kMapped,  // Pinned or managed, so both sides can.
};

struct Region {
  Space space;
  char* allocation;
  size_t capacity;
  // The part that a kernel may use.
  char* data;
  size_t size;
  // These two are of a shared variable.
  const char* name;
  size_t element_size;
  History history;

  bool Holds(const void* address, size_t count) const {
    const size_t offset = static_cast<const char*>(address) - data;
    return offset <= size && count <= size - offset;
  }

  BufferContents Contents() const;
  std::string Name() const { return Contents().name; }
};

Region& Allocate(Space space, size_t size, const char* name = nullptr);
// Gives whether `allocation` was one.
bool Free(void* allocation);

// The region in or beside which an address lies, or null.
Region* RegionNear(const void* address);

// Code, constants and __device__ variables.
bool IsStatic(const void* address);

void SizeDynamicShared(size_t size);
void PoisonShared();

// While one exists, global memory can be reached.
struct DeviceAccess {
  DeviceAccess();
  ~DeviceAccess();
};

}  // namespace opkit::emulator
