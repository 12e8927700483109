// cub's device-wide algorithms choose and launch many kernels. The emulator has
// plain loops in their place, with the same results and the same protocol.
#pragma once

#include <cuda_runtime.h>

#include <cub/thread/thread_operators.cuh>
#include <cub/util_type.cuh>
#include <iterator>

namespace cub::emulated {

constexpr size_t kStorageBytes = 256;

// A call with no storage only asks for its size. One with storage runs `work`.
template <typename Work>
cudaError_t DeviceCall(const char* name,
                       void* storage,
                       size_t& storage_bytes,
                       Work work) {
  using opkit::emulator::LibraryCall;
  if (!storage) {
    storage_bytes = kStorageBytes;
    return cudaSuccess;
  }
  if (storage_bytes < kStorageBytes) return cudaErrorInvalidValue;
  const LibraryCall call(name, LibraryCall::kOnDevice);
  memset(storage, 0xFF, kStorageBytes);  // It has to be the device's.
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
