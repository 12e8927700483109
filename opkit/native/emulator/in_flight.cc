#include "in_flight.h"

#include <algorithm>

#include "memory.h"

namespace opkit::emulator {

void NoteInFlight(const void* address, size_t size, bool is_written) {
  const Region* region = RegionNear(address);
  if (!region || region->space != Space::kMapped) return;
  const char* begin = static_cast<const char*>(address);
  // One span for the reads of a region and one for its writes keep this short.
  for (InFlight& span : in_flight) {
    if (span.is_written == is_written && region->Holds(span.begin, 1)) {
      span.begin = std::min(span.begin, begin);
      span.end = std::max(span.end, begin + size);
      return;
    }
  }
  in_flight.push_back({begin, begin + size, is_written});
}

void CheckHostAccess(const char* address, size_t size, bool is_written) {
  for (const InFlight& span : in_flight) {
    const bool overlaps = address < span.end && span.begin < address + size;
    if (!overlaps || !(is_written || span.is_written)) continue;
    if (HasHazard("races")) return;
    AddHazard(
        "races",
        Sentence(
            "host code {accesses} pinned or managed memory that a kernel or an "
            "asynchronous copy may still be {using}. Call dev_ctx.Wait() or "
            "cudaStreamSynchronize first",
            {{"accesses", is_written ? Sentence("writes") : Sentence("reads")},
             {"using",
              span.is_written ? Sentence("writing") : Sentence("reading")}}),
        Backtrace());
  }
}

}  // namespace opkit::emulator
