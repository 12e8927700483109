// Memory in which a kernel's mistakes show.
#pragma once

#include <cstddef>
#include <cstdint>

namespace opkit {

// Wide enough that an index which is wrong by whole rows still lands in it.
constexpr size_t kGuardSize = size_t{1} << 22;

// Each buffer touches inaccessible pages at one end, so that going past that
// end crashes at the line that did it. Running once with each end covers both.
enum class Flush : int32_t { kEnd, kStart };

// Gives `size` bytes that hold `fill`.
void* AllocateGuarded(size_t size, Flush flush, uint8_t fill);
void FreeGuarded(void* data);

// A hidden buffer is itself inaccessible, as device memory is to the host.
void HideGuarded(void* data, bool is_hidden);

struct GuardedBuffer {
  const char* data;
  size_t size;
  bool is_hidden;
};

// The buffer whose guard pages hold `address`; its data is null if none does.
// Takes no lock and allocates nothing, for it is called from a signal handler.
GuardedBuffer BufferBeside(const void* address);

}  // namespace opkit
