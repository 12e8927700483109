#include "crash_report.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <signal.h>
#include <unistd.h>

#include <cstdio>

#include "faults.h"
#include "guarded_memory.h"

namespace opkit {
namespace {

// The frames of the handler and of the signal trampoline.
constexpr int kOwnFrames = 2;

void ReportAddress(const char* at) {
  const auto [data, size, is_hidden] = BufferBeside(at);
  if (is_hidden) {
    dprintf(STDERR_FILENO,
            "\nopkit-fault host host code reached into %s, which is in device "
            "memory\n",
            NameOfBuffer(data, size));
    return;
  }
  dprintf(STDERR_FILENO, "\nopkit-address %zx ", reinterpret_cast<size_t>(at));
  if (data) {
    dprintf(STDERR_FILENO,
            "%td bytes %s of %s, which holds %zu bytes",
            at < data ? data - at : at - (data + size),
            at < data ? "before the start" : "past the end",
            NameOfBuffer(data, size),
            size);
  }
}

void Report(int number, siginfo_t* info, void*) {
  if (number == SIGSEGV || number == SIGBUS) {
    ReportAddress(static_cast<const char*>(info->si_addr));
  }
  void* frames[64];
  const int count = backtrace(frames, 64);
  for (int i = kOwnFrames; i < count; ++i) {
    // A return address is that of the instruction after the call.
    ReportFrame(static_cast<const char*>(frames[i]) - (i > kOwnFrames));
  }
  raise(number);
}

}  // namespace

void ReportFrame(const char* instruction) {
  Dl_info library;
  if (!dladdr(instruction, &library)) return;
  dprintf(STDERR_FILENO,
          "\nopkit-frame %tx %s\n",
          instruction - static_cast<char*>(library.dli_fbase),
          library.dli_fname);
}

void ReportCrashes() {
  // The first call loads the unwinder, which a handler must not do.
  void* frame;
  backtrace(&frame, 1);
  // A stack of its own, so that endless recursion is reported too.
  static char stack[1 << 17];
  const stack_t alternate = {stack, 0, sizeof stack};
  sigaltstack(&alternate, nullptr);
  struct sigaction action = {};
  action.sa_sigaction = Report;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESETHAND;
  // SIGXCPU is what a worker is sent when it takes too long.
  for (int number :
       {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT, SIGXCPU}) {
    sigaction(number, &action, nullptr);
  }
}

}  // namespace opkit
