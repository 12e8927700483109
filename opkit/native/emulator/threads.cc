#include "threads.h"

#include <alloca.h>

#include <chrono>
#include <cstring>
#include <exception>
#include <utility>
#include <vector>

#include "memory.h"
#include "races.h"

uint3 threadIdx, blockIdx;
dim3 blockDim, gridDim;

namespace opkit::emulator {
namespace {

constexpr int kLanes = 32;

int thread_count = 0;
std::vector<Fiber*> idle_fibers;
// What each thread offered when its warp last met, and the last barrier's sum.
uint64_t exchanged[1024];
int votes = 0, voters = 0;

// Why the launch was given up, if it was.
struct {
  cudaError_t error;
  gpu::Evidence evidence;
  std::exception_ptr exception;
  explicit operator bool() const { return error != cudaSuccess || exception; }
} failure;

void ThreadMain() {
  // Each thread has its own copy, made bit by bit as on a GPU.
  const size_t size = kernel.arguments.size();
  void* arguments = __builtin_alloca_with_align(size, 1024);
  std::memcpy(arguments, kernel.arguments.data(), size);
  try {
    kernel.body(arguments);
  } catch (...) {
    failure.exception = std::current_exception();
  }
  current->state = Thread::kDone;
  current->fiber->Suspend();
}

void Release(Thread* thread) {
  if (thread->fiber) idle_fibers.push_back(std::exchange(thread->fiber, {}));
}

void Resume(Thread* thread) {
  if (!thread->fiber) {
    if (idle_fibers.empty()) idle_fibers.push_back(new Fiber);
    thread->fiber = idle_fibers.back();
    idle_fibers.pop_back();
    thread->fiber->Reset(ThreadMain);
  }
  threadIdx = thread->index;
  current = thread;
  thread->fiber->Resume();
  current = nullptr;
  SettleWrite();
  if (thread->state == Thread::kDone) Release(thread);
}

void Wait(Thread::State state, void* place, uint64_t offered) {
  if (!current) Unsupported("a barrier or warp function called by the host");
  current->state = state;
  current->waits_at = place;
  current->offered = offered;
  current->has_returned = false;
  current->fiber->Suspend();
}

// The `count` numbers from 0 up, or down if the order is reversed.
template <typename Number>
Number Nth(Number step, Number count) {
  return conditions.is_reversed ? count - 1 - step : step;
}

void Diverged(const Thread& waiting, const std::string& text, void* other) {
  Frames at = Backtrace();
  at.insert(at.begin(), waiting.waits_at);
  AddHazard("barriers", FullNameOf(waiting) + " " + text, at, {other});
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
               "waits in its warp for " + NameOf(other) +
                   ", which its mask names and which waits elsewhere",
               other.waits_at);
    }
  }
  ++times.now;
  for (int lane = 0; lane < lanes; ++lane) {
    if (!(present >> lane & 1)) continue;
    Thread& member = warp[lane];
    exchanged[member.number] = member.offered;
    member.state = Thread::kReady;
    member.mask = present;
    member.met_warp = times.now;
  }
  return true;
}

bool MeetAny(Thread* warp, int lanes, bool by_force) {
  for (int lane = 0; lane < lanes; ++lane) {
    const Thread first = warp[lane];
    if (first.state == Thread::kInWarp && Meet(warp, lanes, first, by_force)) {
      return true;
    }
  }
  return false;
}

// Until each of its threads is done or at a barrier.
void RunWarp(Thread* warp, int lanes) {
  do {
    for (int step = 0; step < lanes && !failure; ++step) {
      Thread* thread = &warp[Nth(step, lanes)];
      if (thread->state == Thread::kReady) Resume(thread);
    }
  } while (!failure &&
           (MeetAny(warp, lanes, false) || MeetAny(warp, lanes, true)));
}

// Gives whether any thread was waiting. One that has left by `return` is not
// waited for, on a GPU or here.
bool OpenBarrier() {
  Thread* const end = threads + thread_count;
  const Thread* first = threads;
  while (first != end && first->state != Thread::kAtBarrier) ++first;
  if (first == end) return false;
  votes = voters = 0;
  for (Thread* thread = threads; thread != end; ++thread) {
    const bool is_waiting = thread->state == Thread::kAtBarrier;
    const bool strays = is_waiting ? thread->waits_at != first->waits_at
                                   : !thread->has_returned;
    if (strays && !HasHazard("barriers")) {
      Diverged(*first,
               "waits at a __syncthreads() that " + NameOf(*thread) +
                   (is_waiting ? " passes by, to wait at another"
                               : " passes by, to run on to the end"),
               is_waiting ? thread->waits_at : nullptr);
    }
    if (!is_waiting) continue;
    thread->state = Thread::kReady;
    votes += thread->offered;
    ++voters;
  }
  times.barrier = ++times.now;
  return true;
}

void RunBlock() {
  times.block = times.barrier = ++times.now;
  PoisonShared();
  for (int i = 0; i < thread_count; ++i) {
    threads[i].state = Thread::kReady;
    threads[i].has_returned = false;
  }
  const int warps = (thread_count + kLanes - 1) / kLanes;
  do {
    for (int step = 0; step < warps; ++step) {
      const int first = Nth(step, warps) * kLanes;
      RunWarp(threads + first, std::min(kLanes, thread_count - first));
    }
  } while (!failure && OpenBarrier());
}

// Tells a launch that is only slow to emulate from one that hangs.
class Progress {
 public:
  void Note(uint64_t done, uint64_t blocks) {
    using Seconds = std::chrono::duration<double>;
    const double spent = Seconds(Timer::now() - start_).count();
    if (spent < next_) return;
    next_ = spent + kInterval;
    if (spent > 4 * kInterval && spent / done * blocks > kMostSeconds) {
      Unsupported("a launch that would take it minutes");
    }
    ReportProgress();
  }

 private:
  using Timer = std::chrono::steady_clock;
  static constexpr double kInterval = 0.25, kMostSeconds = 120;

  const Timer::time_point start_ = Timer::now();
  double next_ = kInterval;
};

uint3 IndexOf(uint64_t number, dim3 sizes) {
  return {static_cast<unsigned>(number % sizes.x),
          static_cast<unsigned>(number / sizes.x % sizes.y),
          static_cast<unsigned>(number / sizes.x / sizes.y)};
}

std::string Spell(uint3 index, dim3 sizes) {
  if (sizes.y == 1 && sizes.z == 1) return std::to_string(index.x);
  return '(' + std::to_string(index.x) + ", " + std::to_string(index.y) + ", " +
         std::to_string(index.z) + ')';
}

// Gives what the lanes offered.
const uint64_t* WaitInWarp(unsigned mask, uint64_t offered, void* place) {
  if (current) current->mask = mask;
  Wait(Thread::kInWarp, place, offered);
  return exchanged + (current->number - Lane());
}

int Vote(int predicate, void* place) {
  Wait(Thread::kAtBarrier, place, predicate != 0);
  return votes;
}

}  // namespace

cudaError_t RunGrid(dim3 grid, dim3 block, gpu::Evidence* evidence) {
  gridDim = grid;
  blockDim = block;
  thread_count = block.x * block.y * block.z;
  for (int i = 0; i < thread_count; ++i) {
    threads[i].number = i;
    threads[i].index = IndexOf(i, block);
  }
  times.launch = ++times.now;
  const uint64_t blocks = uint64_t{grid.x} * grid.y * grid.z;
  const DeviceAccess access;
  Progress progress;
  for (uint64_t step = 0; step < blocks && !failure; ++step) {
    blockIdx = IndexOf(Nth(step, blocks), grid);
    RunBlock();
    if (!failure) progress.Note(step + 1, blocks);
  }
  for (int i = 0; i < thread_count; ++i) Release(&threads[i]);
  const auto [error, found, exception] = std::exchange(failure, {});
  if (exception) std::rethrow_exception(exception);
  *evidence = found;
  return error;
}

void Fault(cudaError_t error, const std::string& text, bool is_out_of_bounds) {
  failure.error = error;
  failure.evidence = {
      FullNameOf(*current) + " " + text, Backtrace(), is_out_of_bounds};
  current->fiber->Suspend();
  __builtin_unreachable();
}

std::string NameOf(const Thread& thread) {
  return "thread " + Spell(thread.index, blockDim);
}

std::string FullNameOf(const Thread& thread) {
  return NameOf(thread) + " of block " + Spell(blockIdx, gridDim) + " in " +
         kernel.name;
}

bool IsOnDevice() { return current; }

void NoteReturn() {
  if (current) current->has_returned = true;
}

void NoteEnd() { current->has_returned = false; }

void Trap() {
  if (!current) std::abort();
  Fault(cudaErrorLaunchFailure, "stopped the kernel");
}

int Lane() { return current ? current->number % kLanes : 0; }

void Shuffle(unsigned mask, void* value, int size, int from_lane, void* place) {
  uint64_t bits = 0;
  std::memcpy(&bits, value, size);
  const uint64_t* values = WaitInWarp(mask, bits, place);
  if (current->mask >> from_lane & 1) {
    std::memcpy(value, &values[from_lane], size);
  } else {
    // What is read from a lane that takes no part is undefined.
    std::memset(value, conditions.fill, size);
  }
}

unsigned Match(unsigned mask, uint64_t offered, uint64_t wanted, void* place) {
  const uint64_t* values = WaitInWarp(mask, offered, place);
  unsigned lanes = 0;
  for (int lane = 0; lane < kLanes; ++lane) {
    lanes |= unsigned{values[lane] == wanted} << lane;
  }
  return lanes & current->mask;
}

}  // namespace opkit::emulator

using opkit::emulator::Vote;

void __syncthreads() { Vote(0, __builtin_return_address(0)); }

int __syncthreads_count(int predicate) {
  return Vote(predicate, __builtin_return_address(0));
}

int __syncthreads_or(int predicate) {
  return Vote(predicate, __builtin_return_address(0)) > 0;
}

int __syncthreads_and(int predicate) {
  const int count = Vote(predicate, __builtin_return_address(0));
  return count == opkit::emulator::voters;
}

void __threadfence() {
  using opkit::emulator::times;
  times.fence = ++times.now;
}
