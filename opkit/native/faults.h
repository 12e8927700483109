// How the runtime says what a GPU kernel did wrong.
#pragma once

#include <string>
#include <vector>

namespace opkit {

// Return addresses, innermost first.
using Frames = std::vector<void*>;

Frames Backtrace();

// A fault that the run survives. `check` is the check that is to fail. Only the
// first for each is kept. `other` is where a second thread had its part in it.
void AddHazard(const char* check,
               const std::string& text,
               const Frames& at,
               const Frames& other = {});
bool HasHazard(const char* check);

// A line for each, which opkit/run/abi.py reads. Frames are given as offsets
// into the library that holds `in_library`, and the others are left out.
std::string TakeHazards(const void* in_library);

// Ends the worker, for opkit/run/crash.py to read. A "trap" is the kernel's way
// to refuse its input, and "bounds" an access outside a buffer.
[[noreturn]] void Die(const char* kind,
                      const std::string& text,
                      const Frames& at);

// Has opkit/run/worker.py wait a while longer.
void ReportProgress();

// The tensor that lies in these bytes, by its name in op.yaml if it has one.
const char* NameOfBuffer(const void* data, size_t size);

}  // namespace opkit
