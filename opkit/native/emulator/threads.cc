#include "threads.h"

#include <alloca.h>

#include <chrono>
#include <cstring>
#include <exception>
#include <utility>
#include <vector>

#include "library_call.h"
#include "memory.h"
#include "races.h"
#include "warps.h"

uint3 threadIdx, blockIdx;
dim3 blockDim, gridDim;

namespace opkit::emulator {
namespace {

// After this many polls, a thread lets the others run.
constexpr int kPollsInTurn = 32;
// After this many turns in which nothing changed, no thread of the block will
// ever end the wait.
constexpr int kMostIdleTurns = 200;

int thread_count = 0;
std::vector<Fiber*> idle_fibers;
// The last barrier's sum, and how many threads came to it.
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
  const bool may_be_spinning =
      thread->state == Thread::kPolling || thread->state == Thread::kInWarp;
  if (!may_be_spinning) has_advanced = true;
  if (thread->state == Thread::kDone) Release(thread);
}

// The `count` numbers from 0 up, or down if the order is reversed.
template <typename Number>
Number Nth(Number step, Number count) {
  return conditions.is_reversed ? count - 1 - step : step;
}

// Until each of its threads is done, at a barrier or polling.
void RunWarp(Thread* warp, int lanes) {
  do {
    for (int step = 0; step < lanes && !failure; ++step) {
      Thread* thread = &warp[Nth(step, lanes)];
      if (thread->state == Thread::kReady) Resume(thread);
    }
  } while (!failure && MeetInWarp(warp, lanes));
}

// Gives whether any thread was polling.
bool WakePollingThreads() {
  bool has_woken = false;
  for (int i = 0; i < thread_count; ++i) {
    if (threads[i].state != Thread::kPolling) continue;
    threads[i].state = Thread::kReady;
    has_woken = true;
  }
  return has_woken;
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
    // In Paddle's own reductions, threads with no work skip to the end.
    const bool has_left = thread->has_returned || !IsOwnFile(kernel.file);
    const bool strays =
        is_waiting ? thread->waits_at != first->waits_at : !has_left;
    if (strays && !HasHazard("barriers")) {
      Diverged(*first,
               is_waiting ? Sentence("waits at a __syncthreads() that {other} "
                                     "passes by, to wait at another",
                                     {{"other", NameOf(*thread)}})
                          : Sentence("waits at a __syncthreads() that {other} "
                                     "passes by, to run on to the end",
                                     {{"other", NameOf(*thread)}}),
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

void RunBlock(bool is_last) {
  times.block = times.barrier = ++times.now;
  for (int i = 0; i < thread_count; ++i) {
    threads[i].state = Thread::kReady;
    threads[i].has_returned = threads[i].has_fenced = false;
  }
  const int warps = (thread_count + kLanes - 1) / kLanes;
  int idle_turns = 0;
  do {
    has_advanced = has_read_global = false;
    for (int step = 0; step < warps; ++step) {
      const int first = Nth(step, warps) * kLanes;
      RunWarp(threads + first, std::min(kLanes, thread_count - first));
    }
    idle_turns = has_advanced ? 0 : idle_turns + 1;
    // Any other endless wait is a hang, and the worker's timeout ends it.
    if (idle_turns > kMostIdleTurns && has_read_global && !is_last) {
      failure.exception = std::make_exception_ptr(
          UnsupportedError("a thread that waits for a later block"));
    }
  } while (!failure && (WakePollingThreads() || OpenBarrier()));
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
    RunBlock(step + 1 == blocks);
    if (!failure) progress.Note(step + 1, blocks);
  }
  for (int i = 0; i < thread_count; ++i) Release(&threads[i]);
  const auto [error, found, exception] = std::exchange(failure, {});
  if (exception) std::rethrow_exception(exception);
  *evidence = found;
  return error;
}

void Wait(Thread::State state, void* place, uint64_t offered) {
  if (!current) Unsupported("a barrier or warp function called by the host");
  current->state = state;
  current->waits_at = place;
  current->offered = offered;
  current->has_returned = false;
  current->fiber->Suspend();
}

void Diverged(const Thread& waiting, const std::string& text, void* other) {
  Frames at = Backtrace();
  at.insert(at.begin(), waiting.waits_at);
  AddHazard("barriers", FullNameOf(waiting) + " " + text, at, {other});
}

void Fault(cudaError_t error, const std::string& text, bool is_out_of_bounds) {
  if (!current) FaultInLibrary(error, text, is_out_of_bounds);
  failure.error = error;
  failure.evidence = {
      FullNameOf(*current) + " " + text, Backtrace(), is_out_of_bounds};
  current->fiber->Suspend();
  __builtin_unreachable();
}

std::string NameOf(const Thread& thread) {
  return Sentence("thread {index}", {{"index", Spell(thread.index, blockDim)}});
}

std::string FullNameOf(const Thread& thread) {
  return Sentence("{thread} of block {block} in {kernel}",
                  {{"thread", NameOf(thread)},
                   {"block", Spell(blockIdx, gridDim)},
                   {"kernel", kernel.name}});
}

void YieldIfPolling() {
  if (current->polls < kPollsInTurn) return;
  current->polls = 0;
  current->state = Thread::kPolling;
  current->fiber->Suspend();
}

bool IsOnDevice() { return current || IsInDeviceLibrary(); }

void NoteReturn() {
  if (current) current->has_returned = true;
}

void NoteEnd() { current->has_returned = false; }

void Trap() {
  if (!IsOnDevice()) std::abort();
  Fault(cudaErrorLaunchFailure, Sentence("stopped the kernel"));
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
  using namespace opkit::emulator;
  times.fence = ++times.now;
  if (current) current->has_fenced = true;
}
