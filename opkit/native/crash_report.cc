#include "crash_report.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <signal.h>
#include <unistd.h>

#include <cstdio>

#include "guarded_memory.h"

namespace opkit {
namespace {

// The frames of the handler and of the signal trampoline.
constexpr int kOwnFrames = 2;

BufferNamer name_of_buffer = nullptr;

void ReportAddress(const char* at) {
  dprintf(STDERR_FILENO, "\nopkit-address %zx ", reinterpret_cast<size_t>(at));
  if (const auto [data, size] = BufferBeside(at); data) {
    dprintf(STDERR_FILENO,
            "%td bytes %s of %s, which holds %zu bytes",
            at < data ? data - at : at - (data + size),
            at < data ? "before the start" : "past the end",
            name_of_buffer(data),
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
    Dl_info library;
    if (!dladdr(frames[i], &library)) continue;
    // A return address is that of the instruction after the call.
    const size_t offset = static_cast<char*>(frames[i]) -
                          static_cast<char*>(library.dli_fbase) -
                          (i > kOwnFrames);
    dprintf(STDERR_FILENO, "\nopkit-frame %zx %s\n", offset, library.dli_fname);
  }
  raise(number);
}

}  // namespace

void ReportCrashes(BufferNamer namer) {
  name_of_buffer = namer;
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
