#include "faults.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "crash_report.h"

namespace opkit {
namespace {

struct Hazard {
  std::string check;
  std::string text;
  Frames at;
  Frames other;
};

std::vector<Hazard> hazards;

const char* BaseOf(const void* address) {
  Dl_info library;
  return dladdr(address, &library) ? static_cast<char*>(library.dli_fbase)
                                   : nullptr;
}

std::string Offsets(const Frames& frames, const char* base) {
  std::string words;
  for (const void* frame : frames) {
    if (BaseOf(frame) != base) continue;
    // A return address is that of the instruction after the call.
    words += std::to_string(static_cast<const char*>(frame) - base - 1) + ' ';
  }
  return words;
}

}  // namespace

Frames Backtrace() {
  Frames frames(64);
  frames.resize(backtrace(frames.data(), static_cast<int>(frames.size())));
  return frames;
}

void AddHazard(const char* check,
               const std::string& text,
               const Frames& at,
               const Frames& other) {
  if (!HasHazard(check)) hazards.push_back({check, text, at, other});
}

bool HasHazard(const char* check) {
  for (const Hazard& hazard : hazards) {
    if (hazard.check == check) return true;
  }
  return false;
}

std::string TakeHazards(const void* in_library) {
  std::string lines;
  for (const Hazard& hazard : hazards) {
    const char* base = BaseOf(in_library);
    lines += hazard.check + '\t' + hazard.text + '\t' +
             Offsets(hazard.at, base) + '\t' + Offsets(hazard.other, base) +
             '\n';
  }
  hazards.clear();
  return lines;
}

void ReportProgress() { dprintf(STDERR_FILENO, "opkit-progress\n"); }

void Die(const char* kind, const std::string& text, const Frames& at) {
  std::fflush(nullptr);
  dprintf(STDERR_FILENO, "\nopkit-fault %s %s\n", kind, text.c_str());
  for (const void* frame : at) ReportFrame(static_cast<const char*>(frame) - 1);
  // Not exit: a poisoned CUDA context may hang in its destructors.
  std::_Exit(EXIT_FAILURE);
}

}  // namespace opkit
