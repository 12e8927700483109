// What the checker varies from one run of a kernel to the next.
#pragma once

#include <cstdint>

#include "guarded_memory.h"

namespace opkit {

struct Conditions {
  Flush flush;
  uint8_t fill;      // What fresh memory holds.
  bool is_reversed;  // Whether emulated blocks and threads run last to first.
  bool is_timed;     // Nothing is poisoned or waited for that need not be.
  uint64_t seed;
};

}  // namespace opkit
