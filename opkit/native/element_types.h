#pragma once

#include "paddle/phi/common/data_type.h"

// Applies a macro to each type that a tensor's elements may have, but bool.
#define OPKIT_FOR_NUMBERS(apply)                                               \
  apply(int8_t) apply(uint8_t) apply(int16_t) apply(uint16_t) apply(int32_t)   \
      apply(uint32_t) apply(int64_t) apply(uint64_t) apply(float)              \
          apply(double) apply(::phi::dtype::float16)                           \
              apply(::phi::dtype::bfloat16) apply(::phi::dtype::float8_e4m3fn) \
                  apply(::phi::dtype::float8_e5m2)                             \
                      apply(::phi::dtype::complex<float>)                      \
                          apply(::phi::dtype::complex<double>)

#define OPKIT_FOR_ELEMENTS(apply) apply(bool) OPKIT_FOR_NUMBERS(apply)
