// What __half and __nv_bfloat16 have in common, which is all but their widths.
#pragma once

#include <cuda_runtime.h>

namespace opkit::emulator {

uint16_t NarrowBits(double value, int fraction_bits);
float WidenBits(uint16_t bits, int fraction_bits);

}  // namespace opkit::emulator

#define OPKIT_NARROW_OPERATOR(T, symbol, name)                                \
  inline T operator symbol(const T& a, const T& b) {                          \
    return float(a) symbol float(b);                                          \
  }                                                                           \
  inline T##2 operator symbol(const T##2 & a, const T##2 & b) {               \
    return {a.x symbol b.x, a.y symbol b.y};                                  \
  }                                                                           \
  inline T& operator symbol##=(T & a, const T & b) { return a = a symbol b; } \
  inline T##2 & operator symbol##=(T##2 & a, const T##2 & b) {                \
    return a = a symbol b;                                                    \
  }                                                                           \
  inline T __h##name(T a, T b) { return a symbol b; }                         \
  inline T##2 __h##name##2(T##2 a, T##2 b) { return a symbol b; }

#define OPKIT_NARROW_COMPARISON(T, symbol, name)        \
  inline bool operator symbol(const T& a, const T& b) { \
    return float(a) symbol float(b);                    \
  }                                                     \
  inline bool __h##name(T a, T b) { return a symbol b; }

#define OPKIT_NARROW_FUNCTION(T, name, function)       \
  inline T h##name(T x) { return function(float(x)); } \
  inline T##2 h2##name(T##2 v) { return {h##name(v.x), h##name(v.y)}; }

// `word` is what the names of CUDA's conversions call the type.
#define OPKIT_NARROW(T, word, fraction_bits)                                 \
  struct T##_raw {                                                           \
    unsigned short x;                                                        \
  };                                                                         \
  struct T {                                                                 \
    T() = default;                                                           \
    T(const T##_raw& raw) : bits(raw.x) {}                                   \
    template <typename N, typename = std::enable_if_t<!std::is_class_v<N>>>  \
    T(N value) : bits(opkit::emulator::NarrowBits(value, fraction_bits)) {}  \
    operator T##_raw() const { return {bits}; }                              \
    operator float() const {                                                 \
      return opkit::emulator::WidenBits(bits, fraction_bits);                \
    }                                                                        \
    unsigned short bits;                                                     \
  };                                                                         \
  struct alignas(4) T##2 {                                                   \
    T##2() = default;                                                        \
    T##2(const T& x, const T& y) : x(x), y(y) {}                             \
    T x, y;                                                                  \
  };                                                                         \
  OPKIT_NARROW_OPERATOR(T, +, add)                                           \
  OPKIT_NARROW_OPERATOR(T, -, sub)                                           \
  OPKIT_NARROW_OPERATOR(T, *, mul)                                           \
  OPKIT_NARROW_OPERATOR(T, /, div)                                           \
  OPKIT_NARROW_COMPARISON(T, ==, eq)                                         \
  OPKIT_NARROW_COMPARISON(T, !=, neu)                                        \
  OPKIT_NARROW_COMPARISON(T, <, lt)                                          \
  OPKIT_NARROW_COMPARISON(T, <=, le)                                         \
  OPKIT_NARROW_COMPARISON(T, >, gt)                                          \
  OPKIT_NARROW_COMPARISON(T, >=, ge)                                         \
  OPKIT_NARROW_FUNCTION(T, sqrt, sqrtf)                                      \
  OPKIT_NARROW_FUNCTION(T, rsqrt, 1 / sqrtf)                                 \
  OPKIT_NARROW_FUNCTION(T, rcp, 1 /)                                         \
  OPKIT_NARROW_FUNCTION(T, exp, expf)                                        \
  OPKIT_NARROW_FUNCTION(T, exp2, exp2f)                                      \
  OPKIT_NARROW_FUNCTION(T, log, logf)                                        \
  OPKIT_NARROW_FUNCTION(T, log2, log2f)                                      \
  OPKIT_NARROW_FUNCTION(T, sin, sinf)                                        \
  OPKIT_NARROW_FUNCTION(T, cos, cosf)                                        \
  OPKIT_NARROW_FUNCTION(T, floor, floorf)                                    \
  OPKIT_NARROW_FUNCTION(T, ceil, ceilf)                                      \
  OPKIT_NARROW_FUNCTION(T, trunc, truncf)                                    \
  OPKIT_NARROW_FUNCTION(T, rint, rintf)                                      \
  OPKIT_ATOMIC_ADD(T)                                                        \
  OPKIT_ATOMIC_ADD(T##2)                                                     \
  inline T operator-(const T& x) { return -float(x); }                       \
  inline T __hneg(T x) { return -x; }                                        \
  inline T __habs(T x) { return fabsf(x); }                                  \
  inline T __hmax(T a, T b) { return fmaxf(a, b); }                          \
  inline T __hmin(T a, T b) { return fminf(a, b); }                          \
  inline T __hfma(T a, T b, T c) { return double(a) * float(b) + float(c); } \
  inline bool __hne(T a, T b) { return a < b || a > b; }                     \
  inline bool __hisnan(T x) { return x != x; }                               \
  inline int __hisinf(T x) { return __builtin_isinf_sign(float(x)); }        \
  inline T##2 __h2div(T##2 a, T##2 b) { return a / b; }                      \
  inline T##2 __hfma2(T##2 a, T##2 b, T##2 c) {                              \
    return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)};                   \
  }                                                                          \
  inline T __float2##word(float x) { return x; }                             \
  inline T __float2##word##_rn(float x) { return x; }                        \
  inline T __double2##word(double x) { return x; }                           \
  inline T __int2##word##_rn(int x) { return x; }                            \
  inline float __##word##2float(T x) { return x; }                           \
  inline T __ushort_as_##word(unsigned short x) { return T##_raw{x}; }       \
  inline unsigned short __##word##_as_ushort(T x) { return x.bits; }         \
  inline T __short_as_##word(short x) { return __ushort_as_##word(x); }      \
  inline short __##word##_as_short(T x) { return x.bits; }                   \
  inline T __low2##word(T##2 v) { return v.x; }                              \
  inline T __high2##word(T##2 v) { return v.y; }                             \
  inline float __low2float(T##2 v) { return v.x; }                           \
  inline float __high2float(T##2 v) { return v.y; }                          \
  inline float2 __##word##22float2(T##2 v) { return {v.x, v.y}; }            \
  inline T##2 __float22##word##2_rn(float2 v) { return {v.x, v.y}; }         \
  inline T##2 __floats2##word##2_rn(float x, float y) { return {x, y}; }     \
  inline T##2 __float2##word##2_rn(float x) { return {x, x}; }               \
  inline T##2 __halves2##word##2(T x, T y) { return {x, y}; }                \
  inline T##2 __##word##2##word##2(T x) { return {x, x}; }                   \
  inline T##2 make_##word##2(T x, T y) { return {x, y}; }
