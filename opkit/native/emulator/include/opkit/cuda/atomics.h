// One thread runs at a time, so an atomic is a plain update. It is hidden from
// the instrumentation, and tells the race detector what it is.
#pragma once

#include <stddef.h>
#include <stdint.h>

namespace opkit::emulator {

// A poll is a volatile read.
enum class Access : uint8_t { kRead, kPoll, kWrite, kAccumulate, kExchange };

inline bool IsRead(Access access) { return access <= Access::kPoll; }

void AtomicLoad(const void* at, void* old, size_t, Access, void* place);
void AtomicStore(void* at, const void* updated, size_t size);

}  // namespace opkit::emulator

#define OPKIT_ATOMIC_AS(name, T, access, update, ...) \
  inline T name(T* address, __VA_ARGS__) {            \
    using namespace opkit::emulator;                  \
    T old;                                            \
    AtomicLoad(address,                               \
               &old,                                  \
               sizeof old,                            \
               Access::access,                        \
               __builtin_return_address(0));          \
    const T updated = update;                         \
    AtomicStore(address, &updated, sizeof old);       \
    return old;                                       \
  }

#define OPKIT_ATOMIC(name, T, ...)              \
  OPKIT_ATOMIC_AS(name, T, __VA_ARGS__)         \
  OPKIT_ATOMIC_AS(name##_block, T, __VA_ARGS__) \
  OPKIT_ATOMIC_AS(name##_system, T, __VA_ARGS__)

#define OPKIT_ATOMIC_ADD(T) \
  OPKIT_ATOMIC(atomicAdd, T, kAccumulate, old + value, T value)
#define OPKIT_ATOMIC_CAS(T)                   \
  OPKIT_ATOMIC(atomicCAS,                     \
               T,                             \
               kExchange,                     \
               old == expected ? value : old, \
               T expected,                    \
               T value)
#define OPKIT_ATOMIC_BITS(T)                                                \
  OPKIT_ATOMIC(atomicMin, T, kExchange, value < old ? value : old, T value) \
  OPKIT_ATOMIC(atomicMax, T, kExchange, value > old ? value : old, T value) \
  OPKIT_ATOMIC(atomicAnd, T, kExchange, (old & value), T value)             \
  OPKIT_ATOMIC(atomicOr, T, kExchange, old | value, T value)                \
  OPKIT_ATOMIC(atomicXor, T, kExchange, old ^ value, T value)
#define OPKIT_ATOMIC_INTEGER(T) \
  OPKIT_ATOMIC_ADD(T)           \
  OPKIT_ATOMIC_CAS(T)           \
  OPKIT_ATOMIC_BITS(T)          \
  OPKIT_ATOMIC(atomicExch, T, kExchange, value, T value)

// Only for the types that CUDA has them for: there is none for int64_t.
OPKIT_ATOMIC_INTEGER(int)
OPKIT_ATOMIC_INTEGER(unsigned)
OPKIT_ATOMIC_INTEGER(unsigned long long)
OPKIT_ATOMIC_BITS(long long)
OPKIT_ATOMIC_CAS(unsigned short)
OPKIT_ATOMIC_ADD(float)
OPKIT_ATOMIC_ADD(double)
OPKIT_ATOMIC(atomicExch, float, kExchange, value, float value)
OPKIT_ATOMIC(atomicSub, int, kAccumulate, old - value, int value)
OPKIT_ATOMIC(atomicSub, unsigned, kAccumulate, old - value, unsigned value)
OPKIT_ATOMIC(
    atomicInc, unsigned, kAccumulate, old >= top ? 0 : old + 1, unsigned top)
OPKIT_ATOMIC(atomicDec,
             unsigned,
             kAccumulate,
             old == 0 || old > top ? top : old - 1,
             unsigned top)
