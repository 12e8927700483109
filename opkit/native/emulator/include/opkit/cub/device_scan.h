// Scans, and the selections that cub builds on them.
#pragma once

#include <optional>

#include "opkit/cub/device_call.h"

namespace cub {
namespace emulated {

// Calls `emit` with each index and the total up to and with its item. Totals
// are carried from tile to tile, so that a long sum is rounded about as it is
// on a GPU. An item is read before its index is emitted, so a scan may be done
// in place.
template <typename T, typename Input, typename Operator, typename Emit>
void ScanTiles(Input& in, int count, Operator& op, Emit emit) {
  constexpr int kTile = 512;
  std::optional<T> before, within;
  for (int i = 0; i < count; ++i) {
    const T item = static_cast<ValueOf<Input>>(in[i]);
    within = i % kTile == 0 ? item : static_cast<T>(op(*within, item));
    const T total = before ? static_cast<T>(op(*before, *within)) : *within;
    if (i % kTile == kTile - 1) before = total;
    emit(i, total);
  }
}

}  // namespace emulated

struct DeviceScan {
  template <typename Input, typename Output, typename Operator>
  static cudaError_t InclusiveScan(OPKIT_CUB_STORAGE,
                                   Input in,
                                   Output out,
                                   Operator op,
                                   int count,
                                   OPKIT_CUB_STREAM) {
    using T = emulated::ValueOf<Input>;
    const auto work = [&] {
      emulated::ScanTiles<T>(
          in, count, op, [&](int i, const T& total) { out[i] = total; });
    };
    return emulated::DeviceCall(
        "cub::DeviceScan", storage, storage_bytes, count, work, in, out);
  }

  template <typename Input, typename Output, typename Operator, typename T>
  static cudaError_t ExclusiveScan(OPKIT_CUB_STORAGE,
                                   Input in,
                                   Output out,
                                   Operator op,
                                   T initial,
                                   int count,
                                   OPKIT_CUB_STREAM) {
    const auto work = [&] {
      T next = initial;
      emulated::ScanTiles<T>(in, count, op, [&](int i, const T& total) {
        out[i] = next;
        next = op(initial, total);
      });
    };
    return emulated::DeviceCall(
        "cub::DeviceScan", storage, storage_bytes, count, work, in, out);
  }

  template <typename Input, typename Output>
  static cudaError_t InclusiveSum(
      OPKIT_CUB_STORAGE, Input in, Output out, int count, OPKIT_CUB_STREAM) {
    return InclusiveScan(storage, storage_bytes, in, out, Sum(), count);
  }

  template <typename Input, typename Output>
  static cudaError_t ExclusiveSum(
      OPKIT_CUB_STORAGE, Input in, Output out, int count, OPKIT_CUB_STREAM) {
    const emulated::ValueOf<Input> zero(0);
    return ExclusiveScan(storage, storage_bytes, in, out, Sum(), zero, count);
  }
};

struct DeviceSelect {
  template <typename Input, typename Flags, typename Output, typename Count>
  static cudaError_t Flagged(OPKIT_CUB_STORAGE,
                             Input in,
                             Flags flags,
                             Output out,
                             Count selected,
                             int count,
                             OPKIT_CUB_STREAM) {
    const auto is_kept = [&](int i) { return static_cast<bool>(flags[i]); };
    return Select(storage, storage_bytes, in, out, selected, count, is_kept);
  }

  template <typename Input, typename Output, typename Count, typename Predicate>
  static cudaError_t If(OPKIT_CUB_STORAGE,
                        Input in,
                        Output out,
                        Count selected,
                        int count,
                        Predicate predicate,
                        OPKIT_CUB_STREAM) {
    const auto is_kept = [&](int i) { return predicate(in[i]); };
    return Select(storage, storage_bytes, in, out, selected, count, is_kept);
  }

  template <typename Input, typename Output, typename Count>
  static cudaError_t Unique(OPKIT_CUB_STORAGE,
                            Input in,
                            Output out,
                            Count selected,
                            int count,
                            OPKIT_CUB_STREAM) {
    const auto is_kept = [&](int i) { return i == 0 || !(in[i] == in[i - 1]); };
    return Select(storage, storage_bytes, in, out, selected, count, is_kept);
  }

 private:
  template <typename Input, typename Output, typename Count, typename IsKept>
  static cudaError_t Select(OPKIT_CUB_STORAGE,
                            Input& in,
                            Output& out,
                            Count& selected,
                            int count,
                            IsKept is_kept) {
    const auto work = [&] {
      int kept = 0;
      for (int i = 0; i < count; ++i) {
        if (is_kept(i)) out[kept++] = in[i];
      }
      *selected = kept;
    };
    return emulated::DeviceCall("cub::DeviceSelect",
                                storage,
                                storage_bytes,
                                count,
                                work,
                                in,
                                out,
                                selected);
  }
};

}  // namespace cub
