// The threads of the launch that is running. Blocks run one after another, and
// a thread runs until it has to wait.
//
// A thread may also wait by spinning on memory. Such a loop must use an atomic
// or a volatile read, or nvcc would move the read out of it. Each of those is
// a poll, and after some of them the thread lets the others run.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <utility>

#include "../gpu/platform.h"
#include "fiber.h"

namespace opkit::emulator {

// Goes up at each launch, block, barrier, fence and meeting of a warp.
using Time = uint32_t;

constexpr int kLanes = 32;

struct Thread {
  enum State { kReady, kAtBarrier, kInWarp, kPolling, kDone };

  State state;
  uint16_t number;  // In the block.
  uint3 index;
  Fiber* fiber;
  bool has_returned;  // By a `return`, as against running to the end.
  void* waits_at;
  uint64_t offered;  // Its operand at a barrier or in a warp.
  unsigned mask;     // The lanes that it waits for, and then those that came.
  WarpCall call;     // The warp function in which it waits.
  Time met_warp;
  bool has_fenced;  // Since its last store.
  int polls;        // Since it last let the others run.
  const char* last_reads[2];
};

struct Clock {
  Time now, launch, block, barrier, fence;
};

// Null while host code runs.
inline Thread* current = nullptr;
inline Thread threads[1024];
inline Clock times = {};
inline Conditions conditions = {};
// Whether a thread has read global memory in this turn. If none has, no later
// block could end their wait.
inline bool has_read_global = false;
// Whether any thread of the block has done more than poll, in this turn.
inline bool has_advanced = false;

// Runs the kernel that was last called. Gives the first fault, if there is one.
cudaError_t RunGrid(dim3 grid, dim3 block, gpu::Evidence* evidence);

// Ends the launch or the library call from within, as the hardware would.
[[noreturn]] void Fault(cudaError_t error,
                        const std::string& text,
                        bool is_out_of_bounds = false);

// Suspends the current thread until the block's scheduler makes it ready.
void Wait(Thread::State state, void* place, uint64_t offered);
// To be called before a poll.
void YieldIfPolling();
// Reports that `waiting` waits in vain. `other` is where another thread is.
void Diverged(const Thread& waiting, const std::string& text, void* other);

std::runtime_error UnsupportedError(const char* what);

// "thread 3", or "thread (3, 1, 0)" if the block has more than one dimension.
std::string NameOf(const Thread& thread);
// With its block and kernel.
std::string FullNameOf(const Thread& thread);

// The compiler finds the op's files by relative paths, and all others by full
// ones. Paddle's helpers bend some rules in ways that GPUs allow.
inline bool IsOwnFile(const char* path) { return path[0] != '/'; }

struct PendingKernel {
  const char* name;
  const char* file;
  unsigned most_threads;
  std::string arguments;
  void (*body)(void* arguments);
  void* place;  // Within the __global__ function.
};

inline PendingKernel kernel = {};

}  // namespace opkit::emulator
