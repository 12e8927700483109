// CUDA's vector types, with its alignments.
#pragma once

#define OPKIT_VECTORS(name, T)                                       \
  struct name##1 { T x; };                                           \
  struct alignas(2 * sizeof(T)) name##2 { T x, y; };                 \
  struct name##3 { T x, y, z; };                                     \
  struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 {       \
    T x, y, z, w;                                                    \
  };                                                                 \
  inline name##1 make_##name##1(T x) { return {x}; }                 \
  inline name##2 make_##name##2(T x, T y) { return {x, y}; }         \
  inline name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; } \
  inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }

OPKIT_VECTORS(char, signed char)
OPKIT_VECTORS(uchar, unsigned char)
OPKIT_VECTORS(short, short)
OPKIT_VECTORS(ushort, unsigned short)
OPKIT_VECTORS(int, int)
OPKIT_VECTORS(uint, unsigned)
OPKIT_VECTORS(long, long)
OPKIT_VECTORS(ulong, unsigned long)
OPKIT_VECTORS(longlong, long long)
OPKIT_VECTORS(ulonglong, unsigned long long)
OPKIT_VECTORS(float, float)
OPKIT_VECTORS(double, double)
#undef OPKIT_VECTORS

struct dim3 {
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1)
      : x(x), y(y), z(z) {}
  constexpr dim3(uint3 sizes) : dim3(sizes.x, sizes.y, sizes.z) {}
  constexpr operator uint3() const { return {x, y, z}; }

  unsigned x, y, z;
};
