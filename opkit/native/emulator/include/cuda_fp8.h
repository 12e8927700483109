// CUDA's 8-bit floats, as far as it takes to compile code that has them among
// its dtypes. A run that converts one is skipped.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#define OPKIT_FP8(T)                                       \
  struct T {                                               \
    T() = default;                                         \
    template <typename Number>                             \
    explicit T(const Number&) {                            \
      opkit::emulator::Unsupported("CUDA's 8-bit floats"); \
    }                                                      \
    template <typename Number>                             \
    explicit operator Number() const {                     \
      opkit::emulator::Unsupported("CUDA's 8-bit floats"); \
    }                                                      \
    unsigned char __x;                                     \
  }

OPKIT_FP8(__nv_fp8_e4m3);
OPKIT_FP8(__nv_fp8_e5m2);
#undef OPKIT_FP8
