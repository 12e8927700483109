// What is precompiled for the emulator. nvcc includes the first by itself.
#include <cuda_runtime.h>

#include "opkit/probes.h"
#include "paddle/phi/core/kernel_registry.h"

namespace opkit::emulator {

template <typename... Values>
void Print(const char* format, Values... values) {
  printf(format, values...);
}

// Only host code has one of these.
inline void Print(const ::common::ErrorSummary&) {}

}  // namespace opkit::emulator

// nvcc reads a file once for each side, and this macro differs between them.
// Here one reading serves both.
#undef PADDLE_ENFORCE
#define PADDLE_ENFORCE(condition, ...)                             \
  do {                                                             \
    if (condition) break;                                          \
    if (::opkit::emulator::IsOnDevice()) {                         \
      printf("Assertion `%s` failed. ", #condition);               \
      ::opkit::emulator::Print(__VA_ARGS__);                       \
      __trap();                                                    \
    }                                                              \
    __THROW_ERROR_INTERNAL__(::common::ErrorSummary(__VA_ARGS__)); \
  } while (0)
