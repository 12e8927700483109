// The instructions of PTX that cub and Paddle write by hand. Each function is
// named for its opcode, and opkit/source/ptx.py turns an `asm` into a call.
#pragma once

#include <math.h>

#include "opkit/cuda/kernel.h"
#include "opkit/cuda/warp.h"

namespace opkit::emulator::ptx {

inline unsigned laneid() { return Lane(); }
inline unsigned lanemask_eq() { return 1u << Lane(); }
inline unsigned lanemask_lt() { return lanemask_eq() - 1; }
inline unsigned lanemask_le() { return lanemask_lt() | lanemask_eq(); }
inline unsigned lanemask_gt() { return ~lanemask_le(); }
inline unsigned lanemask_ge() { return ~lanemask_lt(); }

inline unsigned warpid() {
  return ((threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x) /
         warpSize;
}

// The mask of `length` bits from `start` on, less those beyond the 64th.
inline uint64_t Field(unsigned start, unsigned length) {
  if (start >= 64) return 0;
  return (length >= 64 ? ~0ull : (1ull << length) - 1) << start;
}

inline uint64_t bfe_u64(uint64_t bits, uint8_t start, uint8_t length) {
  return (bits & Field(start, length)) >> start % 64;
}

inline uint32_t bfe_u32(uint32_t bits, uint8_t start, uint8_t length) {
  return bfe_u64(bits, start, length);
}

inline uint64_t bfi_b64(uint64_t from,
                        uint64_t into,
                        uint8_t start,
                        uint8_t length) {
  const uint64_t field = Field(start, length);
  return (into & ~field) | (from << start % 64 & field);
}

inline uint32_t bfi_b32(uint32_t from,
                        uint32_t into,
                        uint8_t start,
                        uint8_t length) {
  return bfi_b64(from, into, start, length);
}

inline uint32_t vshr_u32_u32_u32_clamp_add(uint32_t a, uint32_t b, uint32_t c) {
  return (b < 32 ? a >> b : 0) + c;
}

inline uint32_t vshl_u32_u32_u32_clamp_add(uint32_t a, uint32_t b, uint32_t c) {
  return (b < 32 ? a << b : 0) + c;
}

inline uint32_t vadd_u32_u32_u32_add(uint32_t a, uint32_t b, uint32_t c) {
  return a + b + c;
}

inline float tanh_approx_f32(float x) { return tanhf(x); }
inline float ex2_approx_f32(float x) { return exp2f(x); }

// `limits` has the lane at which the shuffle stops in its low byte, and in the
// next the bits of a lane's number that say which group it belongs to.
#define OPKIT_SHUFFLE(mode, name, source, is_inside)                          \
  template <typename T>                                                       \
  T shfl_sync_##mode##_b32(T value, int operand, int limits, unsigned mask) { \
    const int lane = Lane(), group_bits = limits >> 8 & 31;                   \
    const int first = lane & group_bits;                                      \
    const int limit = first | (limits & 31 & ~group_bits);                    \
    const int from = source;                                                  \
    Shuffle({name, __FILE__, __builtin_return_address(0)},                    \
            mask,                                                             \
            &value,                                                           \
            sizeof value,                                                     \
            is_inside ? from : lane);                                         \
    return value;                                                             \
  }

OPKIT_SHUFFLE(up, "__shfl_up_sync", lane - (operand & 31), from >= limit)
OPKIT_SHUFFLE(down, "__shfl_down_sync", lane + (operand & 31), from <= limit)
OPKIT_SHUFFLE(bfly, "__shfl_xor_sync", lane ^ (operand & 31), from <= limit)
OPKIT_SHUFFLE(idx,
              "__shfl_sync",
              first | (operand & 31 & ~group_bits),
              from <= limit)
#undef OPKIT_SHUFFLE

}  // namespace opkit::emulator::ptx
