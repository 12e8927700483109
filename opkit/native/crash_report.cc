#include "crash_report.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <signal.h>
#include <ucontext.h>
#include <unistd.h>

#include <cstdio>

#include "faults.h"
#include "guarded_memory.h"

namespace opkit {
namespace {

// The frames of the handler and of the signal trampoline.
constexpr int kOwnFrames = 2;

std::string VerbOf(const ucontext_t& context) {
#ifdef __x86_64__
  constexpr int kWriteBit = 2;  // Of a page fault's error code.
  return context.uc_mcontext.gregs[REG_ERR] & kWriteBit ? Sentence("writes")
                                                        : Sentence("reads");
#else
  return Sentence("reads or writes");
#endif
}

// It allocates only for a fault beside a tensor, which is never one in malloc.
void ReportAddress(const char* at, const ucontext_t& context) {
  const auto [data, size, is_hidden] = BufferBeside(at);
  if (is_hidden) {
    const std::string text =
        Sentence("host code reached into {name}, which is in device memory",
                 {{"name", ContentsOfBuffer(data, size).name}});
    dprintf(STDERR_FILENO, "\nopkit-fault host %s\n", text.c_str());
    return;
  }
  dprintf(STDERR_FILENO, "\nopkit-address %zx ", reinterpret_cast<size_t>(at));
  if (data) {
    const std::string where =
        DescribeOverrun(ContentsOfBuffer(data, size), size, at - data);
    const std::string text =
        Sentence("the kernel {accesses} {place}",
                 {{"accesses", VerbOf(context)}, {"place", where}});
    dprintf(STDERR_FILENO, "%s", text.c_str());
  }
}

void Report(int number, siginfo_t* info, void* context) {
  if (number == SIGSEGV || number == SIGBUS) {
    ReportAddress(static_cast<const char*>(info->si_addr),
                  *static_cast<const ucontext_t*>(context));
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
