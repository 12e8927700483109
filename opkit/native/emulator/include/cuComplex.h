#pragma once

#include <cuda_runtime.h>

using cuFloatComplex = float2;
using cuDoubleComplex = double2;
using cuComplex = cuFloatComplex;

inline float2 make_cuFloatComplex(float x, float y) { return {x, y}; }
inline double2 make_cuDoubleComplex(double x, double y) { return {x, y}; }
