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
  const char* name;     // Null for memory that the host allocated.
  size_t element_size;  // Of a shared variable.
  Time last_block;      // The last that touched it, if it is shared.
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

void BeginSharedMemory(size_t dynamic_bytes);
// To be called before each access. A block's first one poisons the region.
void TouchShared(Region* region);
// The size of the __shared__ variables that this launch has touched.
size_t StaticSharedBytes();

// While one exists, global memory can be reached.
struct DeviceAccess {
  DeviceAccess();
  ~DeviceAccess();
};

}  // namespace opkit::emulator
