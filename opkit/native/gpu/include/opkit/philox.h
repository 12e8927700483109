// Philox4x32-10, from Salmon and others, "Parallel random numbers: as easy as
// 1, 2, 3", behind cuRAND's interface. It gives the bits that cuRAND gives.
//
// cuRAND's other generators are Philox here too. Their numbers are as random,
// and are not those of a GPU.
#pragma once

#include <cuda_runtime.h>
#include <math.h>

struct curandStatePhilox4_32_10 {
  unsigned long long seed, subsequence;
  unsigned long long offset;  // How many 32-bit words have been drawn.
  uint4 block;                // The four among which the next one is.
  // The Box-Muller transform gives two numbers at a time.
  bool has_spare, has_spare_double;
  float spare;
  double spare_double;
};

struct curandStateXORWOW : curandStatePhilox4_32_10 {};
struct curandStateMRG32k3a : curandStatePhilox4_32_10 {};
using curandStatePhilox4_32_10_t = curandStatePhilox4_32_10;
using curandStateXORWOW_t = curandStateXORWOW;
using curandStateMRG32k3a_t = curandStateMRG32k3a;
using curandState = curandStateXORWOW;
using curandState_t = curandStateXORWOW;

namespace opkit::philox {

using State = curandStatePhilox4_32_10;

__device__ inline void Encrypt(State* state) {
  const unsigned long long number = state->offset / 4;
  unsigned a = number, b = number >> 32;
  unsigned c = state->subsequence, d = state->subsequence >> 32;
  unsigned low_key = state->seed, high_key = state->seed >> 32;
  for (int round = 0; round < 10; ++round) {
    const unsigned long long left = 0xD2511F53ull * a,
                             right = 0xCD9E8D57ull * c;
    a = unsigned(right >> 32) ^ b ^ low_key;
    b = right;
    c = unsigned(left >> 32) ^ d ^ high_key;
    d = left;
    low_key += 0x9E3779B9;
    high_key += 0xBB67AE85;
  }
  state->block = {a, b, c, d};
}

// Both exclude 0 and include 1.
__device__ inline float Uniform(unsigned bits) {
  return bits * 0x1p-32f + 0x1p-33f;
}

__device__ inline double Uniform(unsigned low, unsigned high) {
  return (low ^ (static_cast<unsigned long long>(high) << 21)) * 0x1p-53 +
         0x1p-54;
}

template <typename Pair, typename T>
__device__ Pair BoxMuller(T uniform, T turn) {
  const T radius = sqrt(-2 * log(uniform)), angle = T(2 * M_PI) * turn;
  return {T(radius * sin(angle)), T(radius * cos(angle))};
}

}  // namespace opkit::philox

#define OPKIT_STATE opkit::philox::State* state

__device__ inline void curand_init(unsigned long long seed,
                                   unsigned long long subsequence,
                                   unsigned long long offset,
                                   OPKIT_STATE) {
  *state = {seed, subsequence, offset};
  opkit::philox::Encrypt(state);
}

__device__ inline void skipahead(unsigned long long count, OPKIT_STATE) {
  state->offset += count;
  opkit::philox::Encrypt(state);
}

__device__ inline void skipahead_sequence(unsigned long long count,
                                          OPKIT_STATE) {
  state->subsequence += count;
  opkit::philox::Encrypt(state);
}

__device__ inline unsigned curand(OPKIT_STATE) {
  const unsigned words[] = {
      state->block.x, state->block.y, state->block.z, state->block.w};
  const unsigned word = words[state->offset++ % 4];
  if (state->offset % 4 == 0) opkit::philox::Encrypt(state);
  return word;
}

// The elements of a braced list are evaluated from left to right.

__device__ inline uint4 curand4(OPKIT_STATE) {
  return {curand(state), curand(state), curand(state), curand(state)};
}

__device__ inline float curand_uniform(OPKIT_STATE) {
  return opkit::philox::Uniform(curand(state));
}

__device__ inline float4 curand_uniform4(OPKIT_STATE) {
  return {curand_uniform(state),
          curand_uniform(state),
          curand_uniform(state),
          curand_uniform(state)};
}

// For Philox, cuRAND makes this double of 32 bits alone.
__device__ inline double curand_uniform_double(OPKIT_STATE) {
  return curand(state) * 0x1p-32 + 0x1p-32;
}

__device__ inline double2 curand_uniform2_double(OPKIT_STATE) {
  const uint4 bits = curand4(state);
  return {opkit::philox::Uniform(bits.x, bits.y),
          opkit::philox::Uniform(bits.z, bits.w)};
}

__device__ inline float2 curand_normal2(OPKIT_STATE) {
  const float uniform = curand_uniform(state);
  return opkit::philox::BoxMuller<float2>(uniform, curand_uniform(state));
}

__device__ inline float4 curand_normal4(OPKIT_STATE) {
  const float2 first = curand_normal2(state), second = curand_normal2(state);
  return {first.x, first.y, second.x, second.y};
}

__device__ inline double2 curand_normal2_double(OPKIT_STATE) {
  const double2 uniform = curand_uniform2_double(state);
  return opkit::philox::BoxMuller<double2>(uniform.x, uniform.y);
}

__device__ inline float curand_normal(OPKIT_STATE) {
  state->has_spare = !state->has_spare;
  if (!state->has_spare) return state->spare;
  const float2 pair = curand_normal2(state);
  state->spare = pair.y;
  return pair.x;
}

__device__ inline double curand_normal_double(OPKIT_STATE) {
  state->has_spare_double = !state->has_spare_double;
  if (!state->has_spare_double) return state->spare_double;
  const double2 pair = curand_normal2_double(state);
  state->spare_double = pair.y;
  return pair.x;
}

__device__ inline float curand_log_normal(OPKIT_STATE,
                                          float mean,
                                          float deviation) {
  return expf(mean + deviation * curand_normal(state));
}

__device__ inline double curand_log_normal_double(OPKIT_STATE,
                                                  double mean,
                                                  double deviation) {
  return exp(mean + deviation * curand_normal_double(state));
}

// This counts the arrivals in a unit of time or, if there are to be many, takes
// the normal approximation. The distribution is cuRAND's, and the numbers not.
__device__ inline unsigned curand_poisson(OPKIT_STATE, double rate) {
  if (rate > 4000) return sqrt(rate) * curand_normal_double(state) + rate + 0.5;
  unsigned count = 0;
  for (double left = rate + log(curand_uniform_double(state)); left > 0;
       ++count) {
    left += log(curand_uniform_double(state));
  }
  return count;
}

#undef OPKIT_STATE
