// How thrust, cub's device-wide algorithms and Eigen run on the device.
//
// On a GPU they launch kernels of their own. Here their loops run on the host's
// thread, which counts as device code for as long as a LibraryCall lasts. So an
// access outside a buffer, or to the host's heap, is found as it is in a
// kernel.
#pragma once

#include <stdint.h>

#include <type_traits>

namespace opkit::emulator {

class LibraryCall {
 public:
  enum Kind {
    kOnHost,    // This changes nothing.
    kTransfer,  // It may touch both sides, as a copy between them does.
    kOnDevice,
  };

  // `waits` says that on a GPU it returns only when its work is done.
  LibraryCall(const char* name, Kind kind, bool waits = false);
  LibraryCall(const LibraryCall&) = delete;
  ~LibraryCall();

  // The algorithm's own variables are on the host's stack, so an access there
  // is no fault. This finds an argument that points at the caller's variables.
  template <typename... Arguments>
  void Takes(const Arguments&... arguments) const {
    (RefuseHostStack(AddressIn(arguments)), ...);
  }

  const char* const name;
  const Kind kind;

 private:
  template <typename T>
  static const void* AddressIn(const T& argument) {
    if constexpr (std::is_convertible_v<T, const void*>) return argument;
    return nullptr;
  }

  void RefuseHostStack(const void* address) const;

  const bool waits_;
  const LibraryCall* const outer_;
};

struct SortItem {
  uint64_t digits;
  int index;
};

// A stable sort. It is the emulator's own code, which is many times faster than
// code that is watched.
void SortByDigits(SortItem* items, int count);

}  // namespace opkit::emulator
