// Finds two threads that touch one element, at least one of them writing, with
// nothing that puts them in order. It does not matter which of them ran first.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "threads.h"

namespace opkit::emulator {

struct Region;

struct Touch {
  void* place;
  Time time;
  uint16_t thread;
  Access access;
};

// The last write and a read of each element of a region.
class History {
 public:
  struct Cell {
    Touch write, read;
  };

  // The cells for these bytes. An element is as narrow as any access so far.
  std::pair<Cell*, Cell*> At(size_t offset, size_t count, size_t region_size);

 private:
  int width_bits_ = 4;
  std::vector<Cell> cells_;
};

// To be called before the access is made.
void NoteAccess(Region* region,
                const char* address,
                size_t size,
                Access access,
                void* place);

// To be called when a thread has stopped running.
void SettleWrite();

}  // namespace opkit::emulator
