#pragma once

#include <cub/iterator/arg_index_input_iterator.cuh>

#include "opkit/cub/device_call.h"

namespace cub {
namespace emulated {

// For ArgMin and ArgMax. An index counts from the start of its segment.
template <typename Input, typename Operator>
auto FindExtreme(
    Input& in, int begin, int end, Operator op, ValueOf<Input> of_none) {
  using Pair = KeyValuePair<int, ValueOf<Input>>;
  if (end <= begin) return Pair(1, of_none);
  ArgIndexInputIterator<Input, int> pairs(in + begin);
  return ReduceRange<Pair>(pairs, 0, end - begin, op);
}

}  // namespace emulated

// `initial` is what the algorithm gives for no items.
#define OPKIT_FOR_REDUCTIONS(reduction, extreme)                       \
  reduction(Sum, (emulated::Accumulator<Input, Output>()))             \
      reduction(Min, Traits<emulated::ValueOf<Input>>::Max())          \
          reduction(Max, Traits<emulated::ValueOf<Input>>::Lowest())   \
              extreme(ArgMin, Traits<emulated::ValueOf<Input>>::Max()) \
                  extreme(ArgMax, Traits<emulated::ValueOf<Input>>::Lowest())

struct DeviceReduce {
  template <typename Input, typename Output, typename Operator, typename T>
  static cudaError_t Reduce(OPKIT_CUB_STORAGE,
                            Input in,
                            Output out,
                            int count,
                            Operator op,
                            T initial,
                            OPKIT_CUB_STREAM) {
    using Total = emulated::Accumulator<Input, Output>;
    const auto work = [&] {
      *out =
          emulated::ReduceFrom(static_cast<Total>(initial), in, 0, count, op);
    };
    return emulated::DeviceCall(
        "cub::DeviceReduce", storage, storage_bytes, count, work, in, out);
  }

#define OPKIT_REDUCTION(name, initial)                                        \
  template <typename Input, typename Output>                                  \
  static cudaError_t name(                                                    \
      OPKIT_CUB_STORAGE, Input in, Output out, int count, OPKIT_CUB_STREAM) { \
    return Reduce(                                                            \
        storage, storage_bytes, in, out, count, cub::name(), initial);        \
  }
#define OPKIT_EXTREME(name, initial)                                          \
  template <typename Input, typename Output>                                  \
  static cudaError_t name(                                                    \
      OPKIT_CUB_STORAGE, Input in, Output out, int count, OPKIT_CUB_STREAM) { \
    const auto work = [&] {                                                   \
      *out = emulated::FindExtreme(in, 0, count, cub::name(), initial);       \
    };                                                                        \
    return emulated::DeviceCall(                                              \
        "cub::DeviceReduce", storage, storage_bytes, count, work, in, out);   \
  }

  OPKIT_FOR_REDUCTIONS(OPKIT_REDUCTION, OPKIT_EXTREME)
#undef OPKIT_REDUCTION
#undef OPKIT_EXTREME
};

#define OPKIT_SEGMENTS \
  Input in, Output out, int segments, Begins begins, Ends ends

struct DeviceSegmentedReduce {
  template <typename Input,
            typename Output,
            typename Begins,
            typename Ends,
            typename Operator,
            typename T>
  static cudaError_t Reduce(OPKIT_CUB_STORAGE,
                            OPKIT_SEGMENTS,
                            Operator op,
                            T initial,
                            OPKIT_CUB_STREAM) {
    using Total = emulated::Accumulator<Input, Output>;
    const auto work = [&] {
      for (int i = 0; i < segments; ++i) {
        out[i] = emulated::ReduceFrom(
            static_cast<Total>(initial), in, begins[i], ends[i], op);
      }
    };
    return emulated::DeviceCall("cub::DeviceSegmentedReduce",
                                storage,
                                storage_bytes,
                                0,
                                work,
                                in,
                                out,
                                begins,
                                ends);
  }

#define OPKIT_REDUCTION(name, initial)                                       \
  template <typename Input, typename Output, typename Begins, typename Ends> \
  static cudaError_t name(                                                   \
      OPKIT_CUB_STORAGE, OPKIT_SEGMENTS, OPKIT_CUB_STREAM) {                 \
    return Reduce(storage,                                                   \
                  storage_bytes,                                             \
                  in,                                                        \
                  out,                                                       \
                  segments,                                                  \
                  begins,                                                    \
                  ends,                                                      \
                  cub::name(),                                               \
                  initial);                                                  \
  }
#define OPKIT_EXTREME(name, initial)                                         \
  template <typename Input, typename Output, typename Begins, typename Ends> \
  static cudaError_t name(                                                   \
      OPKIT_CUB_STORAGE, OPKIT_SEGMENTS, OPKIT_CUB_STREAM) {                 \
    const auto work = [&] {                                                  \
      for (int i = 0; i < segments; ++i) {                                   \
        out[i] = emulated::FindExtreme(                                      \
            in, begins[i], ends[i], cub::name(), initial);                   \
      }                                                                      \
    };                                                                       \
    return emulated::DeviceCall("cub::DeviceSegmentedReduce",                \
                                storage,                                     \
                                storage_bytes,                               \
                                0,                                           \
                                work,                                        \
                                in,                                          \
                                out,                                         \
                                begins,                                      \
                                ends);                                       \
  }

  OPKIT_FOR_REDUCTIONS(OPKIT_REDUCTION, OPKIT_EXTREME)
#undef OPKIT_REDUCTION
#undef OPKIT_EXTREME
};

#undef OPKIT_SEGMENTS
#undef OPKIT_FOR_REDUCTIONS

}  // namespace cub
