// malloc and new in device code. The linker's --wrap brings the op's calls
// here, and opkit/build/emulator.py lists the same names.
#include <cstdlib>
#include <new>

#include "memory.h"

namespace opkit::emulator {
namespace {

// CUDA's default, beyond which malloc in a kernel gives null.
constexpr size_t kHeapBytes = 8 << 20;
const std::string heap_name = Sentence("memory from malloc or new");

size_t heap_bytes_used = 0;

void* AllocateOnHeap(size_t size) {
  // A library's workspace comes from cudaMalloc on a GPU, and has no such
  // limit.
  if (current && size > kHeapBytes - std::min(kHeapBytes, heap_bytes_used)) {
    return nullptr;
  }
  size = std::max<size_t>(size, 1);
  heap_bytes_used += size;
  return Allocate(Space::kGlobal, size, heap_name.c_str()).data;
}

// Gives whether the memory was the device heap's.
bool FreeOnHeap(void* pointer) {
  const Region* region = heap_bytes_used ? RegionNear(pointer) : nullptr;
  if (!region || region->name != heap_name.c_str()) return false;
  if (region->data != pointer) {
    if (!IsOnDevice()) return false;
    Fault(cudaErrorIllegalAddress,
          Sentence("frees what malloc or new did not give"));
  }
  // A write that races is judged by what it left, so the memory must be there.
  SettleWrite();
  heap_bytes_used -= region->size;
  return Free(pointer);
}

}  // namespace
}  // namespace opkit::emulator

extern "C" {

void* __wrap_malloc(size_t size) {
  using namespace opkit::emulator;
  return IsOnDevice() ? AllocateOnHeap(size) : std::malloc(size);
}

void __wrap_free(void* pointer) {
  if (!opkit::emulator::FreeOnHeap(pointer)) std::free(pointer);
}

// operator new and operator delete, in their several forms.

void* __wrap__Znwm(size_t size) {
  using namespace opkit::emulator;
  return IsOnDevice() ? AllocateOnHeap(size) : ::operator new(size);
}

void __wrap__ZdlPv(void* pointer) {
  if (!opkit::emulator::FreeOnHeap(pointer)) ::operator delete(pointer);
}

void* __wrap__Znam(size_t size) { return __wrap__Znwm(size); }
void __wrap__ZdaPv(void* pointer) { __wrap__ZdlPv(pointer); }
void __wrap__ZdlPvm(void* pointer, size_t) { __wrap__ZdlPv(pointer); }
void __wrap__ZdaPvm(void* pointer, size_t) { __wrap__ZdlPv(pointer); }

void* __wrap__ZnwmRKSt9nothrow_t(size_t size, const std::nothrow_t& tag) {
  using namespace opkit::emulator;
  return IsOnDevice() ? AllocateOnHeap(size) : ::operator new(size, tag);
}

}  // extern "C"
