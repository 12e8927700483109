#include "warps.h"

#include <algorithm>
#include <cstring>

namespace opkit::emulator {
namespace {

// What each thread offered when its warp last met.
uint64_t exchanged[1024];

void RequireSameFunction(const Thread& one, const Thread& other) {
  if (std::strcmp(one.call.name, other.call.name) == 0) return;
  if (!IsOwnFile(one.call.file) && !IsOwnFile(other.call.file)) return;
  Diverged(one,
           Sentence("calls {function}, and {other}, which its mask names, "
                    "calls {other_function}",
                    {{"function", one.call.name},
                     {"other", NameOf(other)},
                     {"other_function", other.call.name}}),
           other.waits_at);
}

// Lets go of the lanes that wait together with `first`, unless one is missing.
bool Meet(Thread* warp, int lanes, const Thread& first, bool by_force) {
  unsigned present = 0;
  for (int lane = 0; lane < lanes; ++lane) {
    const Thread& other = warp[lane];
    // With no mask, as in __activemask, the lanes at one place go together.
    if (other.state == Thread::kInWarp && other.mask == first.mask &&
        (first.mask || other.waits_at == first.waits_at)) {
      present |= 1u << lane;
    } else if (other.state != Thread::kDone && first.mask >> lane & 1) {
      if (!by_force) return false;
      Diverged(first,
               Sentence("waits in its warp for {other}, which its mask names "
                        "and which waits elsewhere",
                        {{"other", NameOf(other)}}),
               other.waits_at);
    }
  }
  ++times.now;
  for (int lane = 0; lane < lanes; ++lane) {
    if (!(present >> lane & 1)) continue;
    Thread& member = warp[lane];
    if (member.waits_at != first.waits_at) RequireSameFunction(first, member);
    exchanged[member.number] = member.offered;
    member.state = Thread::kReady;
    member.mask = present;
    member.met_warp = times.now;
  }
  return true;
}

bool MeetAny(Thread* warp, int lanes, bool by_force) {
  for (int lane = 0; lane < lanes; ++lane) {
    if (warp[lane].state != Thread::kInWarp) continue;
    const Thread first = warp[lane];
    if (Meet(warp, lanes, first, by_force)) return true;
  }
  return false;
}

// Gives what the lanes offered.
const uint64_t* WaitInWarp(const WarpCall& call,
                           unsigned mask,
                           uint64_t offered) {
  if (!current) Unsupported("a warp function called by the host");
  const bool is_in_mask = mask >> Lane() & 1;
  if (!is_in_mask && IsOwnFile(call.file) && !HasHazard("barriers")) {
    char digits[16];
    std::snprintf(digits, sizeof digits, "0x%08x", mask);
    AddHazard("barriers",
              Sentence("{thread} calls {function} with the mask {mask}, which "
                       "leaves out its own lane",
                       {{"thread", FullNameOf(*current)},
                        {"function", call.name},
                        {"mask", digits}}),
              Backtrace());
  }
  current->mask = mask;
  current->call = call;
  Wait(Thread::kInWarp, call.place, offered);
  return exchanged + (current->number - Lane());
}

}  // namespace

bool MeetInWarp(Thread* warp, int lanes) {
  if (MeetAny(warp, lanes, false)) return true;
  // A lane that is polling may yet come.
  const bool is_polling = std::any_of(warp, warp + lanes, [](auto& thread) {
    return thread.state == Thread::kPolling;
  });
  return !is_polling && MeetAny(warp, lanes, true);
}

int Lane() { return current ? current->number % kLanes : 0; }

void Shuffle(WarpCall call, unsigned mask, void* value, int size, int from) {
  uint64_t bits = 0;
  std::memcpy(&bits, value, size);
  const uint64_t* values = WaitInWarp(call, mask, bits);
  if (current->mask >> from & 1) {
    std::memcpy(value, &values[from], size);
  } else {
    // What is read from a lane that takes no part is undefined.
    std::memset(value, conditions.fill, size);
  }
}

unsigned Match(WarpCall call,
               unsigned mask,
               uint64_t offered,
               uint64_t wanted) {
  const uint64_t* values = WaitInWarp(call, mask, offered);
  unsigned lanes = 0;
  for (int lane = 0; lane < kLanes; ++lane) {
    lanes |= unsigned{values[lane] == wanted} << lane;
  }
  return lanes & current->mask;
}

}  // namespace opkit::emulator
