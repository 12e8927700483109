// The threads of the launch that is running. Blocks run one after another, and
// a thread runs until it has to wait.
#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "../gpu/platform.h"
#include "fiber.h"

namespace opkit::emulator {

// Goes up at each launch, block, barrier, fence and meeting of a warp.
using Time = uint32_t;

struct Thread {
  enum State { kReady, kAtBarrier, kInWarp, kDone };

  State state;
  uint16_t number;  // In the block.
  uint3 index;
  Fiber* fiber;
  bool has_returned;  // By a `return`, as against running to the end.
  void* waits_at;
  uint64_t offered;  // Its operand at a barrier or in a warp.
  unsigned mask;     // The lanes that it waits for, and then those that came.
  Time met_warp;
};

struct Clock {
  Time now, launch, block, barrier, fence;
};

// Null while host code runs.
inline Thread* current = nullptr;
inline Thread threads[1024];
inline Clock times = {};
inline Conditions conditions = {};

// Runs the kernel that was last called. Gives the first fault, if there is one.
cudaError_t RunGrid(dim3 grid, dim3 block, gpu::Evidence* evidence);

// Ends the launch from within a thread, as the hardware would.
[[noreturn]] void Fault(cudaError_t error,
                        const std::string& text,
                        bool is_out_of_bounds = false);

// "thread 3", or "thread (3, 1, 0)" if the block has more than one dimension.
std::string NameOf(const Thread& thread);
// With its block and kernel.
std::string FullNameOf(const Thread& thread);

struct PendingKernel {
  const char* name;
  unsigned most_threads;
  std::string arguments;
  void (*body)(void* arguments);
};

inline PendingKernel kernel = {};

}  // namespace opkit::emulator
