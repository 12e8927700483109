// Shuffles and votes within a warp.
#pragma once

#include <stdint.h>

namespace opkit::emulator {

struct WarpCall {
  const char* name;
  // Where the kernel calls it.
  const char* file;
  void* place;
};

// Each waits for the lanes in `mask` that have not left the kernel.
void Shuffle(WarpCall, unsigned mask, void* value, int size, int from_lane);
// Gives the lanes that offer `wanted`.
unsigned Match(WarpCall, unsigned mask, uint64_t offered, uint64_t wanted);

int Lane();

}  // namespace opkit::emulator

#define OPKIT_CALLER const char* file = __builtin_FILE()
#define OPKIT_CALL \
  { __func__, file, __builtin_return_address(0) }

// A source outside the lane's own group of `width` leaves the value as it is.
#define OPKIT_SHUFFLE(name, Operand, source)                                   \
  template <typename T>                                                        \
  T name(                                                                      \
      unsigned mask, T value, Operand operand, int width = 32, OPKIT_CALLER) { \
    static_assert(sizeof(T) <= 8, "A shuffle moves at most 64 bits.");         \
    const int lane = opkit::emulator::Lane(), first = lane & -width;           \
    const int64_t from = source;                                               \
    opkit::emulator::Shuffle(OPKIT_CALL,                                       \
                             mask,                                             \
                             &value,                                           \
                             sizeof value,                                     \
                             from < first + width ? from : lane);              \
    return value;                                                              \
  }

OPKIT_SHUFFLE(__shfl_sync, int, first + (operand & (width - 1)))
OPKIT_SHUFFLE(__shfl_down_sync, unsigned, lane + (operand & 31))
OPKIT_SHUFFLE(__shfl_xor_sync, int, lane ^ (operand & 31))
OPKIT_SHUFFLE(__shfl_up_sync,
              unsigned,
              lane - first < int(operand & 31) ? lane : lane - (operand & 31))

inline void __syncwarp(unsigned mask = ~0u, OPKIT_CALLER) {
  opkit::emulator::Match(OPKIT_CALL, mask, 0, 0);
}

inline unsigned __activemask() {
  const char* file = __FILE__;  // Its empty mask is not the caller's mistake.
  return opkit::emulator::Match(OPKIT_CALL, 0, 0, 0);
}

inline unsigned __ballot_sync(unsigned mask, int predicate, OPKIT_CALLER) {
  return opkit::emulator::Match(OPKIT_CALL, mask, predicate != 0, 1);
}

inline int __any_sync(unsigned mask, int predicate, OPKIT_CALLER) {
  return opkit::emulator::Match(OPKIT_CALL, mask, predicate != 0, 1) != 0;
}

inline int __all_sync(unsigned mask, int predicate, OPKIT_CALLER) {
  return opkit::emulator::Match(OPKIT_CALL, mask, predicate != 0, 0) == 0;
}

template <typename T>
unsigned __match_any_sync(unsigned mask, T value, OPKIT_CALLER) {
  uint64_t bits = 0;
  __builtin_memcpy(&bits, &value, sizeof value);
  return opkit::emulator::Match(OPKIT_CALL, mask, bits, bits);
}

#undef OPKIT_SHUFFLE
#undef OPKIT_CALL
#undef OPKIT_CALLER
