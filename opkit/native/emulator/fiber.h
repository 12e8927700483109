// A stack of its own for a GPU thread, so that it can wait at a barrier.
#pragma once

#include <cstddef>

#if !defined(__x86_64__) || defined(OPKIT_PORTABLE_FIBERS)
// Many times slower, for each switch is a system call.
#define OPKIT_UCONTEXT
#include <ucontext.h>
#endif

namespace opkit::emulator {

class Fiber {
 public:
  // A thread's local memory is at most 512 KiB, and calls need some more.
  static constexpr size_t kStackSize = 640 * 1024;

  Fiber();

  // Forgets whatever was running. `entry` must suspend and never return.
  void Reset(void (*entry)());
  void Resume();
  void Suspend();

  // The lowest address.
  char* stack() const { return stack_; }

 private:
  char* stack_;
#ifdef OPKIT_UCONTEXT
  ucontext_t own_, resumer_;
#else
  void *own_, *resumer_;
#endif
};

}  // namespace opkit::emulator
