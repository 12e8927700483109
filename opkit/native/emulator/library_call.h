// The emulator's side of include/opkit/cuda/library.h.
#pragma once

#include <string>

#include "../gpu/platform.h"

namespace opkit::emulator {

// The innermost one that is running, or null.
inline const LibraryCall* library_call = nullptr;

inline bool IsInDeviceLibrary() {
  return library_call && library_call->kind == LibraryCall::kOnDevice;
}

// A library's iterators and functors lie there, so it may use all of it.
bool IsOnHostStack(const char* address);

// To be called at each access, so that a long call is not taken for a hang.
void NoteLibraryStep();

[[noreturn]] void FaultInLibrary(cudaError_t error,
                                 const std::string& text,
                                 bool is_out_of_bounds);

}  // namespace opkit::emulator
