#include "races.h"

#include <cstring>

#include "memory.h"

namespace opkit::emulator {
namespace {

struct Race {
  Region* region;
  const char* address;
  size_t size;
  Touch earlier, later;
};

// Threads may all store one value, as when they raise a flag. So a write that
// races is held back until it is known whether it changed anything.
struct {
  bool is_open;
  Race race;
  std::string before;
  Frames frames;
} pending;

bool IsAtomic(Access access) {
  return access == Access::kAccumulate || access == Access::kExchange;
}

bool IsOrdered(const Touch& earlier, const Region& region) {
  // A fence is taken to be half of a protocol that orders what went before it.
  if (earlier.time < times.launch || earlier.time < times.fence) return true;
  if (earlier.time < times.block) return region.space == Space::kShared;
  if (earlier.time < times.barrier || earlier.thread == current->number) {
    return true;
  }
  return earlier.thread / 32 == current->number / 32 &&
         earlier.time < current->met_warp &&
         earlier.time < threads[earlier.thread].met_warp;
}

bool Conflict(Access one, Access other) {
  if (IsAtomic(one) && IsAtomic(other)) return false;
  if (one == Access::kWrite || other == Access::kWrite) return true;
  if (one == Access::kPoll || other == Access::kPoll) return false;
  // A plain read before an atomicCAS or an atomicMax is the usual way to use
  // them, where a sum that is still being made is of no use.
  return one == Access::kAccumulate || other == Access::kAccumulate;
}

std::string Verb(Access access) {
  if (IsRead(access)) return Sentence("reads");
  return access == Access::kWrite ? Sentence("writes")
                                  : Sentence("atomically changes");
}

void Report(const Race& race, const Frames& frames) {
  const auto& [region, address, size, earlier, later] = race;
  const std::initializer_list<std::pair<const char*, std::string>> values = {
      {"thread", FullNameOf(threads[later.thread])},
      {"accesses", Verb(later.access)},
      {"index", std::to_string((address - region->data) / size)},
      {"name", region->Name()},
      {"other", NameOf(threads[earlier.thread])},
      {"other_accesses", Verb(earlier.access)}};
  std::string text;
  if (earlier.time < times.block) {
    text = Sentence(
        "{thread} {accesses} element {index} of {name}, and {other} of another "
        "block {other_accesses} it. Blocks run in no order",
        values);
  } else if (earlier.thread / 32 == later.thread / 32) {
    text = Sentence(
        "{thread} {accesses} element {index} of {name}, and {other} "
        "{other_accesses} it, with no __syncthreads() or __syncwarp() between "
        "them",
        values);
  } else {
    text = Sentence(
        "{thread} {accesses} element {index} of {name}, and {other} "
        "{other_accesses} it, with no __syncthreads() between them",
        values);
  }
  AddHazard("races", text, frames, {earlier.place});
}

void Found(const Race& race) {
  if (HasHazard("races")) return;
  // Paddle's own reductions store unchanged values while others read them.
  if (race.region->space == Space::kShared && !IsOwnFile(kernel.file)) return;
  if (race.later.access != Access::kWrite) return Report(race, Backtrace());
  SettleWrite();
  if (race.later.place != pending.race.later.place) {
    pending.frames = Backtrace();
  }
  pending.is_open = true;
  pending.race = race;
  pending.before.assign(race.address, race.size);
}

}  // namespace

std::pair<History::Cell*, History::Cell*> History::At(size_t offset,
                                                      size_t count,
                                                      size_t region_size) {
  const int bits = std::min(width_bits_, __builtin_ctzll(offset | count));
  if (bits != width_bits_ || (region_size >> bits) >= cells_.size()) {
    std::vector<Cell> finer((region_size >> bits) + 1);
    const int shift = width_bits_ - bits;
    for (size_t i = 0; i < finer.size() && i >> shift < cells_.size(); ++i) {
      finer[i] = cells_[i >> shift];
    }
    cells_.swap(finer);
    width_bits_ = bits;
  }
  return {&cells_[offset >> bits], &cells_[(offset + count) >> bits]};
}

void NoteAccess(Region* region,
                const char* address,
                size_t size,
                Access access,
                void* place) {
  const Touch now = {place, times.now, current->number, access};
  const auto [first, end] =
      region->history.At(address - region->data, size, region->size);
  const Touch* rival = nullptr;
  for (History::Cell* cell = first; cell != end && !rival; ++cell) {
    for (const Touch* earlier : {&cell->read, &cell->write}) {
      if (Conflict(earlier->access, access) && !IsOrdered(*earlier, *region)) {
        rival = earlier;
      }
    }
  }
  if (rival) Found({region, address, size, *rival, now});
  for (History::Cell* cell = first; cell != end; ++cell) {
    if (!IsRead(access)) {
      cell->write = now;
    } else if (IsOrdered(cell->read, *region)) {
      // Another thread's read is kept, for this one may go on to write.
      cell->read = now;
    }
  }
}

void SettleWrite() {
  if (!std::exchange(pending.is_open, false)) return;
  const Race& race = pending.race;
  if (std::memcmp(race.address, pending.before.data(), race.size) != 0) {
    Report(race, pending.frames);
  }
}

}  // namespace opkit::emulator
