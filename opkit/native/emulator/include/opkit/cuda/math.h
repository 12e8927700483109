// CUDA's mathematical functions and intrinsics. The fast ones are exact here.
#pragma once

// These two put C++'s overloads in the global namespace, where CUDA has them.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include <algorithm>
#include <limits>
#include <type_traits>

namespace opkit::emulator {

template <typename To, typename From>
To Bits(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  __builtin_memcpy(&to, &from, sizeof to);
  return to;
}

// A GPU's conversions saturate, and make 0 of NaN.
template <typename Integer>
Integer Saturate(double value) {
  using Limits = std::numeric_limits<Integer>;
  if (value >= double(Limits::max())) return Limits::max();
  if (value <= double(Limits::min())) return Limits::min();
  return value == value ? Integer(value) : 0;
}

double InverseErf(double y);
double InverseErfc(double y);

}  // namespace opkit::emulator

// Not templates, so that with `using std::min` in scope they win and do not
// tie.
#define OPKIT_EXTREMES(Left, Right)                             \
  inline std::common_type_t<Left, Right> min(Left a, Right b) { \
    using T = std::common_type_t<Left, Right>;                  \
    return T(b) < T(a) || a != a ? T(b) : T(a);                 \
  }                                                             \
  inline std::common_type_t<Left, Right> max(Left a, Right b) { \
    using T = std::common_type_t<Left, Right>;                  \
    return T(b) > T(a) || a != a ? T(b) : T(a);                 \
  }
#define OPKIT_MIXED_EXTREMES(One, Other) \
  OPKIT_EXTREMES(One, One)               \
  OPKIT_EXTREMES(One, Other)             \
  OPKIT_EXTREMES(Other, One)             \
  OPKIT_EXTREMES(Other, Other)

OPKIT_MIXED_EXTREMES(int, unsigned)
OPKIT_MIXED_EXTREMES(long, unsigned long)
OPKIT_MIXED_EXTREMES(long long, unsigned long long)
OPKIT_MIXED_EXTREMES(float, double)

#define OPKIT_REAL(name, formula)                        \
  inline double name(double x) { return formula; }       \
  inline float name(float x) { return name(double(x)); } \
  inline float name##f(float x) { return name(x); }

// Newer releases of glibc have these themselves.
#if !defined(__GLIBC__) || !__GLIBC_PREREQ(2, 41)
OPKIT_REAL(sinpi, sin(M_PI* fmod(x, 2)))
OPKIT_REAL(cospi, cos(M_PI* fmod(x, 2)))
#endif
#if !defined(__GLIBC__) || !__GLIBC_PREREQ(2, 42)
OPKIT_REAL(rsqrt, 1 / sqrt(x))
#endif
OPKIT_REAL(rcbrt, 1 / cbrt(x))
OPKIT_REAL(normcdf, erfc(-x* M_SQRT1_2) / 2)

OPKIT_REAL(erfinv, opkit::emulator::InverseErf(x))
OPKIT_REAL(erfcinv, opkit::emulator::InverseErfc(x))
OPKIT_REAL(normcdfinv, -M_SQRT2* erfcinv(2 * x))

// glibc declares these names, and does not export them.
#define __expf ::expf
#define __exp10f ::exp10f
#define __logf ::logf
#define __log2f ::log2f
#define __log10f ::log10f
#define __powf ::powf
#define __sinf ::sinf
#define __cosf ::cosf
#define __tanf ::tanf
#define __sincosf ::sincosf

inline float __saturatef(float x) { return min(max(x, 0.0f), 1.0f); }
inline float __fdividef(float a, float b) { return a / b; }
inline float fdividef(float a, float b) { return a / b; }
inline float __frsqrt_rn(float x) { return 1 / sqrt(double(x)); }
inline float __fmaf_rn(float a, float b, float c) { return fmaf(a, b, c); }
inline double __fma_rn(double a, double b, double c) { return fma(a, b, c); }

#define OPKIT_NEAREST(prefix, T)                          \
  inline T __##prefix##add_rn(T a, T b) { return a + b; } \
  inline T __##prefix##sub_rn(T a, T b) { return a - b; } \
  inline T __##prefix##mul_rn(T a, T b) { return a * b; } \
  inline T __##prefix##div_rn(T a, T b) { return a / b; } \
  inline T __##prefix##rcp_rn(T x) { return 1 / x; }      \
  inline T __##prefix##sqrt_rn(T x) { return sqrt(x); }

OPKIT_NEAREST(f, float)
OPKIT_NEAREST(d, double)

// The four ways to round, from `real` to the integer type `name` and back.
#define OPKIT_ROUND(real, Real, name, Integer, mode, round, is_too_far)  \
  inline Integer __##real##2##name##_##mode(Real x) {                    \
    return opkit::emulator::Saturate<Integer>(round(double(x)));         \
  }                                                                      \
  inline Real __##name##2##real##_##mode(Integer x) {                    \
    const Real near = x;                                                 \
    const long double error = (long double)near - x;                     \
    return is_too_far ? nextafter(near, Real(error * -INFINITY)) : near; \
  }
#define OPKIT_ROUNDINGS(...)                        \
  OPKIT_ROUND(__VA_ARGS__, rn, rint, false)         \
  OPKIT_ROUND(__VA_ARGS__, rz, trunc, error* x > 0) \
  OPKIT_ROUND(__VA_ARGS__, rd, floor, error > 0)    \
  OPKIT_ROUND(__VA_ARGS__, ru, ceil, error < 0)
#define OPKIT_CONVERSIONS(Real)               \
  OPKIT_ROUNDINGS(Real, Real, int, int)       \
  OPKIT_ROUNDINGS(Real, Real, uint, unsigned) \
  OPKIT_ROUNDINGS(Real, Real, ll, long long)  \
  OPKIT_ROUNDINGS(Real, Real, ull, unsigned long long)

OPKIT_CONVERSIONS(float)
OPKIT_CONVERSIONS(double)
inline float __double2float_rn(double x) { return x; }

#define OPKIT_REINTERPRET(one, One, other, Other) \
  inline Other __##one##_as_##other(One x) {      \
    return opkit::emulator::Bits<Other>(x);       \
  }                                               \
  inline One __##other##_as_##one(Other x) {      \
    return opkit::emulator::Bits<One>(x);         \
  }

OPKIT_REINTERPRET(float, float, int, int)
OPKIT_REINTERPRET(float, float, uint, unsigned)
OPKIT_REINTERPRET(double, double, longlong, long long)

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
inline int __mulhi(int a, int b) { return (long long)a * b >> 32; }

inline unsigned __umulhi(unsigned a, unsigned b) {
  return (unsigned long long)a * b >> 32;
}

inline unsigned long long __umul64hi(unsigned long long a,
                                     unsigned long long b) {
  return (unsigned __int128)a * b >> 64;
}

inline unsigned __brev(unsigned x) {
  unsigned reversed = 0;
  for (int bit = 0; bit < 32; ++bit) reversed = reversed << 1 | (x >> bit & 1);
  return reversed;
}
