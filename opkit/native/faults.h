// How the runtime says what a kernel did wrong.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

namespace opkit {

// Gives a sentence for the user in the form that run/worker/sentences.py reads,
// so that it can be shown in their language. The template is one literal, with
// {name} where each value goes. A value may be a sentence itself.
std::string Sentence(
    const char* text,
    std::initializer_list<std::pair<const char*, std::string>> values = {});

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

// A line for each, which run/worker/abi.py reads. Frames are given as offsets
// into the library that holds `in_library`, and the others are left out.
std::string TakeHazards(const void* in_library);

// Ends the worker, for run/host/crash.py to read. A "trap" is the kernel's way
// to refuse its input, and "bounds" an access outside a buffer. A "stop" is a
// trap only if the kernel has printed a failed assertion.
[[noreturn]] void Die(const char* kind,
                      const std::string& text,
                      const Frames& at);

// Gives the frames that lie in the library that holds `in_library`, as offsets
// into it with spaces between them.
std::string OffsetsIn(const void* in_library, const Frames& frames);

// Has run/host/handle.py wait a while longer.
void ReportProgress();

// What a buffer holds, for a report that counts in elements.
struct BufferContents {
  std::string name;
  size_t element_size;  // 0 if it is not known.
};

// Finds the tensor that lies in these bytes. It has its name in op.yaml, unless
// the kernel made it for itself.
BufferContents ContentsOfBuffer(const void* data, size_t size);

// Says where an access outside a buffer of `size` bytes went, as in "element 6,
// past the end of x, which has 6 elements". `offset` is in bytes from the
// buffer's start. The words are of bytes if the element size is not known.
std::string DescribeOverrun(const BufferContents& contents,
                            size_t size,
                            ptrdiff_t offset);

}  // namespace opkit
