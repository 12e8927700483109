#pragma once

#include <cub/block/radix_rank_sort_operations.cuh>

#include "opkit/cub/device_call.h"

namespace cub {
namespace emulated {

// Sorts by the keys' bits, as a radix sort does, which puts NaN at the ends.
// With null values it sorts the keys alone.
template <typename Key, typename Value>
struct RadixSort {
  void Segment(int begin, int end) const {
    if (end <= begin) return;
    auto* items = new opkit::emulator::SortItem[end - begin];
    for (int i = begin; i < end; ++i)
      items[i - begin] = {DigitsOf(keys_in[i]), i};
    opkit::emulator::SortByDigits(items, end - begin);
    for (int i = begin; i < end; ++i) {
      const int from = items[i - begin].index;
      keys_out[i] = keys_in[from];
      if (values_out) values_out[i] = values_in[from];
    }
    delete[] items;
  }

  uint64_t DigitsOf(Key key) const {
    using Bits = typename Traits<Key>::UnsignedBits;
    Bits bits = Traits<Key>::TwiddleIn(opkit::emulator::Bits<Bits>(key));
    bits = BaseDigitExtractor<Key>::ProcessFloatMinusZero(bits);
    if (is_descending) bits = ~bits;
    return bits & opkit::emulator::ptx::Field(begin_bit, end_bit - begin_bit);
  }

  const Key* keys_in;
  Key* keys_out;
  const Value* values_in;
  Value* values_out;
  bool is_descending;
  int begin_bit, end_bit;
};

// A sort of double buffers may leave its result in either. Code that forgets to
// ask for Current() is found only if that is the other one.
template <typename T>
std::pair<const T*, T*> Flip(const void* storage, DoubleBuffer<T>& buffers) {
  const std::pair<const T*, T*> from_and_to(buffers.Current(),
                                            buffers.Alternate());
  if (storage) buffers.selector ^= 1;
  return from_and_to;
}

}  // namespace emulated

#define OPKIT_BITS \
  int begin_bit = 0, int end_bit = 8 * sizeof(Key), OPKIT_CUB_STREAM

// Defines the four forms of a sort. Each class says in three macros what its
// template, its parameters and its arguments have for the segments.
#define OPKIT_SORTS(order, is_descending)                                 \
  template <typename Key, typename Value OPKIT_SEGMENT_TYPES>             \
  static cudaError_t SortPairs##order(OPKIT_CUB_STORAGE,                  \
                                      const Key* keys_in,                 \
                                      Key* keys_out,                      \
                                      const Value* values_in,             \
                                      Value* values_out,                  \
                                      OPKIT_SEGMENTS,                     \
                                      OPKIT_BITS) {                       \
    const emulated::RadixSort<Key, Value> sort = {keys_in,                \
                                                  keys_out,               \
                                                  values_in,              \
                                                  values_out,             \
                                                  is_descending,          \
                                                  begin_bit,              \
                                                  end_bit};               \
    return Run(storage, storage_bytes, sort, OPKIT_SEGMENT_NAMES);        \
  }                                                                       \
  template <typename Key OPKIT_SEGMENT_TYPES>                             \
  static cudaError_t SortKeys##order(OPKIT_CUB_STORAGE,                   \
                                     const Key* keys_in,                  \
                                     Key* keys_out,                       \
                                     OPKIT_SEGMENTS,                      \
                                     OPKIT_BITS) {                        \
    const emulated::RadixSort<Key, int> sort = {keys_in,                  \
                                                keys_out,                 \
                                                nullptr,                  \
                                                nullptr,                  \
                                                is_descending,            \
                                                begin_bit,                \
                                                end_bit};                 \
    return Run(storage, storage_bytes, sort, OPKIT_SEGMENT_NAMES);        \
  }                                                                       \
  template <typename Key, typename Value OPKIT_SEGMENT_TYPES>             \
  static cudaError_t SortPairs##order(OPKIT_CUB_STORAGE,                  \
                                      DoubleBuffer<Key>& keys,            \
                                      DoubleBuffer<Value>& values,        \
                                      OPKIT_SEGMENTS,                     \
                                      OPKIT_BITS) {                       \
    const auto [keys_in, keys_out] = emulated::Flip(storage, keys);       \
    const auto [values_in, values_out] = emulated::Flip(storage, values); \
    return SortPairs##order(storage,                                      \
                            storage_bytes,                                \
                            keys_in,                                      \
                            keys_out,                                     \
                            values_in,                                    \
                            values_out,                                   \
                            OPKIT_SEGMENT_NAMES,                          \
                            begin_bit,                                    \
                            end_bit);                                     \
  }                                                                       \
  template <typename Key OPKIT_SEGMENT_TYPES>                             \
  static cudaError_t SortKeys##order(OPKIT_CUB_STORAGE,                   \
                                     DoubleBuffer<Key>& keys,             \
                                     OPKIT_SEGMENTS,                      \
                                     OPKIT_BITS) {                        \
    const auto [keys_in, keys_out] = emulated::Flip(storage, keys);       \
    return SortKeys##order(storage,                                       \
                           storage_bytes,                                 \
                           keys_in,                                       \
                           keys_out,                                      \
                           OPKIT_SEGMENT_NAMES,                           \
                           begin_bit,                                     \
                           end_bit);                                      \
  }

#define OPKIT_SEGMENT_TYPES
#define OPKIT_SEGMENTS int count
#define OPKIT_SEGMENT_NAMES count

struct DeviceRadixSort {
  OPKIT_SORTS(, false)
  OPKIT_SORTS(Descending, true)

 private:
  template <typename Sort>
  static cudaError_t Run(OPKIT_CUB_STORAGE, const Sort& sort, int count) {
    const auto work = [&] { sort.Segment(0, count); };
    return emulated::DeviceCall(
        "cub::DeviceRadixSort", storage, storage_bytes, count, work);
  }
};

#undef OPKIT_SEGMENT_TYPES
#undef OPKIT_SEGMENTS
#undef OPKIT_SEGMENT_NAMES
#define OPKIT_SEGMENT_TYPES , typename Begins, typename Ends
#define OPKIT_SEGMENTS int count, int segments, Begins begins, Ends ends
#define OPKIT_SEGMENT_NAMES count, segments, begins, ends

struct DeviceSegmentedRadixSort {
  OPKIT_SORTS(, false)
  OPKIT_SORTS(Descending, true)

 private:
  template <typename Sort OPKIT_SEGMENT_TYPES>
  static cudaError_t Run(OPKIT_CUB_STORAGE, const Sort& sort, OPKIT_SEGMENTS) {
    const auto work = [&] {
      for (int i = 0; i < segments; ++i) sort.Segment(begins[i], ends[i]);
    };
    return emulated::DeviceCall("cub::DeviceSegmentedRadixSort",
                                storage,
                                storage_bytes,
                                count,
                                work,
                                begins,
                                ends);
  }
};

#undef OPKIT_SEGMENT_TYPES
#undef OPKIT_SEGMENTS
#undef OPKIT_SEGMENT_NAMES
#undef OPKIT_SORTS
#undef OPKIT_BITS

}  // namespace cub
