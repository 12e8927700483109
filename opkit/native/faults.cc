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

}  // namespace

std::string Sentence(
    const char* text,
    std::initializer_list<std::pair<const char*, std::string>> values) {
  constexpr char kStart = '\x02', kSeparator = '\x1f', kEnd = '\x03';
  std::string sentence = kStart + std::string(text);
  for (const auto& [name, value] : values) {
    sentence += kSeparator + std::string(name) + kSeparator + value;
  }
  return sentence + kEnd;
}

std::string OffsetsIn(const void* in_library, const Frames& frames) {
  const char* base = BaseOf(in_library);
  std::string words;
  for (const void* frame : frames) {
    if (BaseOf(frame) != base) continue;
    // A return address is that of the instruction after the call.
    words += std::to_string(static_cast<const char*>(frame) - base - 1) + ' ';
  }
  return words;
}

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
    lines += hazard.check + '\t' + hazard.text + '\t' +
             OffsetsIn(in_library, hazard.at) + '\t' +
             OffsetsIn(in_library, hazard.other) + '\n';
  }
  hazards.clear();
  return lines;
}

std::string DescribeOverrun(const BufferContents& contents,
                            size_t size,
                            ptrdiff_t offset) {
  const ptrdiff_t width = contents.element_size ? contents.element_size : 1;
  // Division rounds towards zero, and the byte before the start is of element
  // -1.
  const ptrdiff_t index = (offset < 0 ? offset - width + 1 : offset) / width;
  const size_t count = size / width;
  const std::string number = std::to_string(index);
  std::string place = Sentence("byte {index}", {{"index", number}});
  std::string whole = count == 1 ? Sentence("1 byte")
                                 : Sentence("{count} bytes",
                                            {{"count", std::to_string(count)}});
  if (contents.element_size) {
    place = Sentence("element {index}", {{"index", number}});
    whole = count == 1 ? Sentence("1 element")
                       : Sentence("{count} elements",
                                  {{"count", std::to_string(count)}});
  }
  if (offset < 0) {
    return Sentence(
        "{place}, before the start of {name}, which has {size}",
        {{"place", place}, {"name", contents.name}, {"size", whole}});
  }
  return Sentence("{place}, past the end of {name}, which has {size}",
                  {{"place", place}, {"name", contents.name}, {"size", whole}});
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
