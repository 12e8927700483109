// Kernels are compiled with -fsanitize=thread and =alignment, and linked to
// these in place of the sanitizers' runtimes. That shows each load and store.
#include <cstring>

#include "in_flight.h"
#include "library_call.h"
#include "memory.h"
#include "races.h"
#include "threads.h"

namespace opkit::emulator {
namespace {

// The bytes of a float4 or a complex128.
constexpr size_t kWidestElement = 16;

[[noreturn]] void FaultAt(const Region* region,
                          const char* address,
                          size_t size,
                          Access access) {
  const std::string verb =
      IsRead(access) ? Sentence("reads") : Sentence("writes");
  if (!region) {
    const bool is_null = reinterpret_cast<uintptr_t>(address) < kGuardSize;
    Fault(cudaErrorIllegalAddress,
          is_null ? Sentence("{accesses} through a null pointer",
                             {{"accesses", verb}})
                  : Sentence("{accesses} memory that is not the device's. It "
                             "is the host's, or freed, or an index is far off",
                             {{"accesses", verb}}),
          !is_null);
  }
  BufferContents contents = region->Contents();
  ptrdiff_t offset = address - region->data;
  // In memory of no known type, an element is as wide as the access.
  const bool fits_elements = size <= kWidestElement &&
                             offset % static_cast<ptrdiff_t>(size) == 0 &&
                             region->size % size == 0;
  if (!contents.element_size && fits_elements) contents.element_size = size;
  // A copy that starts inside the region goes wrong at the region's end.
  if (offset >= 0) offset = std::max<ptrdiff_t>(offset, region->size);
  Fault(cudaErrorIllegalAddress,
        verb + ' ' + DescribeOverrun(contents, region->size, offset),
        true);
}

// Tells a thread that gets on from one that only reads the same memory again.
void NoteAdvance(const char* at, Access access) {
  const char** reads = current->last_reads;
  if (access == Access::kWrite) {
    has_advanced = true;
    current->has_fenced = false;
  } else if (at != reads[0] && at != reads[1]) {
    has_advanced = true;
    reads[1] = std::exchange(reads[0], at);
  }
}

void CheckOutsideStack(const char* at,
                       size_t size,
                       Access access,
                       void* place) {
  if (size == 0) return;
  Region* region = RegionNear(at);
  if (region && region->Holds(at, size)) {
    if (region->space == Space::kMapped)
      NoteInFlight(at, size, !IsRead(access));
    // A library call is one thread, which races with nothing.
    if (!current) return;
    if (region->space == Space::kShared) {
      TouchShared(region);
    } else {
      has_read_global = true;
    }
    NoteAdvance(at, access);
    return NoteAccess(region, at, size, access, place);
  }
  if (!region && (!IsOnDevice() || IsStatic(at))) return;
  // Paddle's atomics on narrow types work on the word around the element.
  const bool is_last_word = size == 4 && region && region->Holds(at, 1);
  if (!is_last_word || access == Access::kWrite) {
    FaultAt(region, at, size, access);
  }
}

[[gnu::always_inline]] inline void Check(const volatile void* address,
                                         size_t size,
                                         Access access,
                                         void* place) {
  const char* at =
      const_cast<char*>(static_cast<const volatile char*>(address));
  if (current) {
    if (size_t(at - current->fiber->stack()) < Fiber::kStackSize) return;
    CheckOutsideStack(at, size, access, place);
  } else if (library_call) {
    if (!IsOnHostStack(at)) CheckOutsideStack(at, size, access, place);
    NoteLibraryStep();
  } else if (!in_flight.empty()) {
    CheckHostAccess(at, size, !IsRead(access));
  }
}

void CheckVolatile(const void* at, size_t size, Access access, void* place) {
  if (current && access == Access::kRead) {
    YieldIfPolling();
    ++current->polls;
    access = Access::kPoll;
  } else if (current && std::exchange(current->has_fenced, false)) {
    // The store that follows a fence raises a flag, for others to poll.
    access = Access::kExchange;
    has_advanced = true;
  }
  Check(at, size, access, place);
}

}  // namespace

void AtomicLoad(
    const void* at, void* old, size_t size, Access access, void* place) {
  if (current) YieldIfPolling();
  Check(at, size, access, place);
  std::memcpy(old, at, size);
}

void AtomicStore(void* at, const void* updated, size_t size) {
  if (std::memcmp(at, updated, size) == 0) {
    if (current) ++current->polls;
  } else {
    has_advanced = true;
    std::memcpy(at, updated, size);
  }
}

}  // namespace opkit::emulator

using opkit::emulator::Access;

#define OPKIT_CHECK(address, size, access) \
  opkit::emulator::Check(                  \
      address, size, Access::access, __builtin_return_address(0))

#define OPKIT_PLAIN(kind, size)                                              \
  void __tsan_##kind##read##size(void* at) { OPKIT_CHECK(at, size, kRead); } \
  void __tsan_##kind##write##size(void* at) { OPKIT_CHECK(at, size, kWrite); }

#define OPKIT_VOLATILE(kind, size)                              \
  void __tsan_##kind##volatile_read##size(void* at) {           \
    opkit::emulator::CheckVolatile(                             \
        at, size, Access::kRead, __builtin_return_address(0));  \
  }                                                             \
  void __tsan_##kind##volatile_write##size(void* at) {          \
    opkit::emulator::CheckVolatile(                             \
        at, size, Access::kWrite, __builtin_return_address(0)); \
  }

#define OPKIT_ACCESSES(kind, size) \
  OPKIT_PLAIN(kind, size)          \
  OPKIT_VOLATILE(kind, size)

// Host code has these, in reference counts and in the guards of statics.
#define OPKIT_UPDATE(bits, T, name, builtin)                     \
  T __tsan_atomic##bits##_##name(volatile T* at, T value, int) { \
    return __atomic_##builtin(at, value, __ATOMIC_SEQ_CST);      \
  }

#define OPKIT_ATOMICS(bits, T)                                            \
  T __tsan_atomic##bits##_load(const volatile T* at, int) { return *at; } \
  void __tsan_atomic##bits##_store(volatile T* at, T value, int) {        \
    *at = value;                                                          \
  }                                                                       \
  OPKIT_UPDATE(bits, T, exchange, exchange_n)                             \
  OPKIT_UPDATE(bits, T, fetch_add, fetch_add)                             \
  OPKIT_UPDATE(bits, T, fetch_sub, fetch_sub)                             \
  OPKIT_UPDATE(bits, T, fetch_and, fetch_and)                             \
  OPKIT_UPDATE(bits, T, fetch_or, fetch_or)                               \
  OPKIT_UPDATE(bits, T, fetch_xor, fetch_xor)                             \
  T __tsan_atomic##bits##_compare_exchange_val(                           \
      volatile T* at, T old, T value, int, int) {                         \
    return __sync_val_compare_and_swap(at, old, value);                   \
  }                                                                       \
  int __tsan_atomic##bits##_compare_exchange_strong(                      \
      volatile T* at, T* old, T value, int, int) {                        \
    return __atomic_compare_exchange_n(                                   \
        at, old, value, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);       \
  }                                                                       \
  int __tsan_atomic##bits##_compare_exchange_weak(                        \
      volatile T* at, T* old, T value, int, int) {                        \
    return __tsan_atomic##bits##_compare_exchange_strong(                 \
        at, old, value, 0, 0);                                            \
  }

extern "C" {

OPKIT_ACCESSES(, 1)
OPKIT_ACCESSES(, 2)
OPKIT_ACCESSES(, 4)
OPKIT_ACCESSES(, 8)
OPKIT_ACCESSES(, 16)
OPKIT_ACCESSES(unaligned_, 2)
OPKIT_ACCESSES(unaligned_, 4)
OPKIT_ACCESSES(unaligned_, 8)
OPKIT_ACCESSES(unaligned_, 16)
OPKIT_ATOMICS(8, uint8_t)
OPKIT_ATOMICS(16, uint16_t)
OPKIT_ATOMICS(32, uint32_t)
OPKIT_ATOMICS(64, uint64_t)

void __tsan_read_range(void* at, size_t size) { OPKIT_CHECK(at, size, kRead); }

void __tsan_write_range(void* at, size_t size) {
  OPKIT_CHECK(at, size, kWrite);
}

// The linker's --wrap brings the C library's three here too.
void* __tsan_memmove(void* to, const void* from, size_t size) {
  OPKIT_CHECK(from, size, kRead);
  OPKIT_CHECK(to, size, kWrite);
  return std::memmove(to, from, size);
}

void* __tsan_memset(void* to, int value, size_t size) {
  OPKIT_CHECK(to, size, kWrite);
  return std::memset(to, value, size);
}

[[gnu::alias("__tsan_memmove")]] decltype(__tsan_memmove) __tsan_memcpy,
    __wrap_memcpy, __wrap_memmove;
[[gnu::alias("__tsan_memset")]] decltype(__tsan_memset) __wrap_memset;

void __tsan_init() {}
void __tsan_func_entry(void*) {}
void __tsan_func_exit() {}
void __tsan_vptr_read(void*) {}
void __tsan_vptr_update(void*, void*) {}
void __tsan_atomic_thread_fence(int) {}
void __tsan_atomic_signal_fence(int) {}
void __tsan_ignore_thread_begin() {}
void __tsan_ignore_thread_end() {}

void __ubsan_handle_type_mismatch_v1(void*, void* at) {
  using namespace opkit::emulator;
  using opkit::Sentence;
  // A stack is laid out otherwise on a GPU, so it proves nothing.
  const Region* region = IsOnDevice() ? RegionNear(at) : nullptr;
  if (!region) return;
  Fault(cudaErrorMisalignedAddress,
        Sentence(
            "uses byte {index} of {name} as the address of a type that needs "
            "more alignment",
            {{"index", std::to_string(static_cast<char*>(at) - region->data)},
             {"name", region->Name()}}));
}

}  // extern "C"
