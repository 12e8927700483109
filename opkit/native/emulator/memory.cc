#include "memory.h"

#include <link.h>

#include <cstring>
#include <map>

#include "threads.h"

namespace opkit::emulator {
namespace {

// Never destroyed: tensors in static objects may be freed after them.
auto& regions = *new std::map<const char*, Region>;
Region* last_found = nullptr;
int device_accesses = 0;
size_t static_shared_bytes = 0;

void SetReachable(bool reachable) {
  for (auto& [allocation, region] : regions) {
    if (region.space == Space::kGlobal) {
      HideGuarded(region.allocation, !reachable);
    }
  }
}

Region& DynamicRegion() {
  static const std::string name = Sentence("dynamic shared memory");
  static Region& region =
      Allocate(Space::kShared, kMostSharedBytes, name.c_str());
  return region;
}

}  // namespace

BufferContents Region::Contents() const {
  if (!name) return ContentsOfBuffer(data, size);
  if (space != Space::kShared || this == &DynamicRegion()) return {name, 0};
  return {std::string("__shared__ ") + name, element_size};
}

Region& Allocate(Space space, size_t size, const char* name) {
  // At the start of a page, which is more alignment than CUDA promises.
  char* data = static_cast<char*>(
      AllocateGuarded(size ? size : 1, Flush::kStart, conditions.fill));
  Region& region = regions[data] = {space, data, size, data, size, name};
  if (space == Space::kGlobal && !device_accesses) HideGuarded(data, true);
  return region;
}

bool Free(void* allocation) {
  last_found = nullptr;
  if (!regions.erase(static_cast<char*>(allocation))) return false;
  FreeGuarded(allocation);
  return true;
}

Region* RegionNear(const void* address) {
  const char* at = static_cast<const char*>(address);
  if (last_found && last_found->Holds(at, 1)) return last_found;
  const auto after = regions.upper_bound(at + kGuardSize);
  if (after == regions.begin()) return nullptr;
  Region& region = std::prev(after)->second;
  if (at >= region.allocation + region.capacity + kGuardSize) return nullptr;
  return last_found = &region;
}

bool IsStatic(const void* address) {
  // Most such reads are of threadIdx and of the op's own constants.
  static struct Segment { uintptr_t start, size; } recent[4];
  static int next = 0;
  uintptr_t at = reinterpret_cast<uintptr_t>(address);
  for (const Segment& segment : recent) {
    if (at - segment.start < segment.size) return true;
  }
  const auto search = [](dl_phdr_info* library, size_t, void* wanted) {
    for (int i = 0; i < library->dlpi_phnum; ++i) {
      const auto& header = library->dlpi_phdr[i];
      const Segment found = {library->dlpi_addr + header.p_vaddr,
                             header.p_memsz};
      if (header.p_type == PT_LOAD &&
          *static_cast<uintptr_t*>(wanted) - found.start < found.size) {
        recent[next++ % std::size(recent)] = found;
        return 1;
      }
    }
    return 0;
  };
  return dl_iterate_phdr(search, &at);
}

void BeginSharedMemory(size_t dynamic_bytes) {
  DynamicRegion().size = dynamic_bytes;
  static_shared_bytes = 0;
}

void TouchShared(Region* region) {
  if (region->last_block == times.block) return;
  if (region->last_block < times.launch && region != &DynamicRegion()) {
    static_shared_bytes += region->size;
  }
  region->last_block = times.block;
  std::memset(region->data, conditions.fill, region->size);
}

size_t StaticSharedBytes() { return static_shared_bytes; }

DeviceAccess::DeviceAccess() {
  if (device_accesses++ == 0) SetReachable(true);
}

DeviceAccess::~DeviceAccess() {
  if (--device_accesses == 0) SetReachable(false);
}

void* NewShared(size_t size, size_t element_size, const char* name) {
  Region& region = Allocate(Space::kShared, size, name);
  region.element_size = element_size;
  return region.data;
}

void* DynamicShared() { return DynamicRegion().data; }

}  // namespace opkit::emulator
