// cub's device-wide algorithms choose and launch many kernels. The emulator has
// plain loops in their place, with the same results and the same protocol.
#pragma once

#include <cuda_runtime.h>

#include <cub/thread/thread_operators.cuh>
#include <cub/util_type.cuh>
#include <iterator>

namespace cub::emulated {

// A call with no storage only asks for its size, which grows with the items as
// the real one's does. A call with storage runs `work` on the `iterators`.
template <typename Work, typename... Iterators>
cudaError_t DeviceCall(const char* name,
                       void* storage,
                       size_t& storage_bytes,
                       int items,
                       Work work,
                       const Iterators&... iterators) {
  using opkit::emulator::LibraryCall;
  const size_t needed = 256 * (1 + items / 4096);
  if (!storage) {
    storage_bytes = needed;
    return cudaSuccess;
  }
  if (storage_bytes < needed) return cudaErrorInvalidValue;
  const LibraryCall call(name, LibraryCall::kOnDevice);
  call.Takes(storage, iterators...);
  memset(storage, 0xFF, needed);  // It has to be the device's.
  work();
  return cudaSuccess;
}

template <typename Iterator>
using ValueOf = typename std::iterator_traits<Iterator>::value_type;

// cub accumulates in the output's type, unless that iterator has none.
template <typename Input, typename Output>
using Accumulator = std::conditional_t<std::is_void_v<ValueOf<Output>>,
                                       ValueOf<Input>,
                                       ValueOf<Output>>;

// Reduces as a tree, so that a long sum is rounded about as it is on a GPU.
template <typename T, typename Input, typename Operator>
T ReduceRange(Input& in, int64_t begin, int64_t end, Operator& op) {
  if (end - begin == 1)
    return static_cast<T>(static_cast<ValueOf<Input>>(in[begin]));
  const int64_t middle = begin + (end - begin) / 2;
  const T left = ReduceRange<T>(in, begin, middle, op);
  return op(left, ReduceRange<T>(in, middle, end, op));
}

template <typename T, typename Input, typename Operator>
T ReduceFrom(T initial, Input& in, int64_t begin, int64_t end, Operator& op) {
  if (end <= begin) return initial;
  return op(initial, ReduceRange<T>(in, begin, end, op));
}

}  // namespace cub::emulated

// The first and the last parameters of each algorithm.
#define OPKIT_CUB_STORAGE void *storage, size_t &storage_bytes
#define OPKIT_CUB_STREAM cudaStream_t = nullptr, bool = false
