// How thrust, cub's device-wide algorithms and Eigen run on the device.
//
// On a GPU they launch kernels of their own. Here their loops run on the host's
// thread, which counts as device code for as long as a LibraryCall lasts. So an
// access outside a buffer, or to the host's heap, is found as it is in a
// kernel.
#pragma once

#include <stdint.h>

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

  const char* const name;
  const Kind kind;

 private:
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
