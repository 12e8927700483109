// Pinned and managed memory that the device may still be using.
//
// The emulator finishes each launch and each copy before it returns. A GPU does
// not, so host code that touches their memory must synchronise first.
#pragma once

#include <cstddef>
#include <vector>

namespace opkit::emulator {

struct InFlight {
  const char* begin;
  const char* end;
  bool is_written;
};

// Never destroyed, as static objects may synchronise in their destructors.
inline auto& in_flight = *new std::vector<InFlight>;

// To be called when a kernel or an asynchronous copy touches such memory.
void NoteInFlight(const void* address, size_t size, bool is_written);

// Reports a race if the host's access meets one of the device's.
void CheckHostAccess(const char* address, size_t size, bool is_written);

inline void Synchronise() { in_flight.clear(); }

}  // namespace opkit::emulator
