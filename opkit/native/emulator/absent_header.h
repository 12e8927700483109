// What the emulator does not have, declared so that Paddle's headers parse.
// Code that needs more of it fails to build, and is then skipped by name. The
// build copies this under the names of those libraries' headers.
#ifndef OPKIT_ABSENT_HEADER
#define OPKIT_ABSENT_HEADER

#include <cuda_runtime.h>
#include <curand.h>

#include <functional>

namespace thrust {

using std::minus, std::multiplies, std::plus;

template <typename...>
class device_ptr;
template <typename...>
class iterator_adaptor;
class iterator_core_access;

template <typename... Arguments>
void device_pointer_cast(Arguments...) = delete;
template <typename... Arguments>
void transform(Arguments...) = delete;

namespace cuda {
extern const struct Policy {
  Policy on(cudaStream_t) const;
} par;
}  // namespace cuda

}  // namespace thrust

namespace cub {

template <typename...>
class TransformInputIterator;

struct DeviceReduce {
  template <typename... Arguments>
  static void Reduce(Arguments...) = delete;
};

}  // namespace cub

#endif  // OPKIT_ABSENT_HEADER
