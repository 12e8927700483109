// Shuffles and votes within a warp.
#pragma once

#include <stdint.h>

namespace opkit::emulator {

// Each waits for the lanes in `mask` that have not left the kernel. `place` is
// where the kernel calls it.
void Shuffle(unsigned mask, void* value, int size, int from_lane, void* place);
// The lanes that offer `wanted`.
unsigned Match(unsigned mask, uint64_t offered, uint64_t wanted, void* place);
int Lane();

}  // namespace opkit::emulator

// A source outside the lane's own group of `width` leaves the value as it is.
#define OPKIT_SHUFFLE(name, Operand, source)                           \
  template <typename T>                                                \
  T name(unsigned mask, T value, Operand operand, int width = 32) {    \
    static_assert(sizeof(T) <= 8, "A shuffle moves at most 64 bits."); \
    const int lane = opkit::emulator::Lane(), first = lane & -width;   \
    const int64_t from = source;                                       \
    opkit::emulator::Shuffle(mask,                                     \
                             &value,                                   \
                             sizeof value,                             \
                             from < first + width ? from : lane,       \
                             __builtin_return_address(0));             \
    return value;                                                      \
  }

OPKIT_SHUFFLE(__shfl_sync, int, first + (operand & (width - 1)))
OPKIT_SHUFFLE(__shfl_down_sync, unsigned, lane + (operand & 31))
OPKIT_SHUFFLE(__shfl_xor_sync, int, lane ^ (operand & 31))
OPKIT_SHUFFLE(__shfl_up_sync,
              unsigned,
              lane - first < int(operand & 31) ? lane : lane - (operand & 31))
#undef OPKIT_SHUFFLE

#define OPKIT_MATCH(mask, offered, wanted) \
  opkit::emulator::Match(mask, offered, wanted, __builtin_return_address(0))

inline void __syncwarp(unsigned mask = ~0u) { OPKIT_MATCH(mask, 0, 0); }
inline unsigned __activemask() { return OPKIT_MATCH(0, 0, 0); }

inline unsigned __ballot_sync(unsigned mask, int predicate) {
  return OPKIT_MATCH(mask, predicate != 0, 1);
}

inline int __any_sync(unsigned mask, int predicate) {
  return OPKIT_MATCH(mask, predicate != 0, 1) != 0;
}

inline int __all_sync(unsigned mask, int predicate) {
  return OPKIT_MATCH(mask, predicate != 0, 0) == 0;
}

template <typename T>
unsigned __match_any_sync(unsigned mask, T value) {
  uint64_t bits = 0;
  __builtin_memcpy(&bits, &value, sizeof value);
  return OPKIT_MATCH(mask, bits, bits);
}

#undef OPKIT_MATCH
