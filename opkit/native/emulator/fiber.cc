#include "fiber.h"

#include <sys/mman.h>

#include <new>

namespace opkit::emulator {

Fiber::Fiber() {
  constexpr size_t kGuard = 1 << 16;
  constexpr int kFlags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
  void* mapping =
      mmap(nullptr, kGuard + kStackSize, PROT_READ | PROT_WRITE, kFlags, -1, 0);
  if (mapping == MAP_FAILED) throw std::bad_alloc();
  mprotect(mapping, kGuard, PROT_NONE);
  stack_ = static_cast<char*>(mapping) + kGuard;
#ifdef OPKIT_UCONTEXT
  getcontext(&own_);
#endif
}

#ifdef OPKIT_UCONTEXT

void Fiber::Reset(void (*entry)()) {
  own_.uc_stack.ss_sp = stack_;
  own_.uc_stack.ss_size = kStackSize;
  own_.uc_link = nullptr;
  makecontext(&own_, entry, 0);
}

void Fiber::Resume() { swapcontext(&resumer_, &own_); }
void Fiber::Suspend() { swapcontext(&own_, &resumer_); }

#else

// Swaps the stack pointer and the six registers that a callee must keep.
extern "C" void opkit_switch(void** save, void* load);
asm(R"(
  .pushsection .text
  .globl opkit_switch
  .hidden opkit_switch
opkit_switch:
  .irp name, rbp, rbx, r12, r13, r14, r15
  pushq %\name
  .endr
  movq %rsp, (%rdi)
  movq %rsi, %rsp
  .irp name, r15, r14, r13, r12, rbx, rbp
  popq %\name
  .endr
  ret
  .popsection
)");

void Fiber::Reset(void (*entry)()) {
  void** top = reinterpret_cast<void**>(stack_ + kStackSize);
  top[-1] = nullptr;  // Where `entry` would return, and a backtrace stops.
  top[-2] = reinterpret_cast<void*>(entry);
  own_ = top - 8;
}

void Fiber::Resume() { opkit_switch(&resumer_, own_); }
void Fiber::Suspend() { opkit_switch(&own_, resumer_); }

#endif

}  // namespace opkit::emulator
