#include "library_call.h"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <optional>

#include "in_flight.h"
#include "memory.h"

namespace opkit::emulator {
namespace {

constexpr uint32_t kStepsBetweenReports = 1 << 22;
constexpr std::chrono::seconds kLongestLibraryCall(60);

struct {
  char* start;
  size_t size;
} host_stack;

// These belong to the outermost call, which is the one that the op made.
struct {
  const char* name;
  std::chrono::steady_clock::time_point start;
  uint32_t steps;
  std::optional<DeviceAccess> access;
} outermost;

void FindHostStack() {
  pthread_attr_t attributes;
  pthread_getattr_np(pthread_self(), &attributes);
  pthread_attr_getstack(&attributes,
                        reinterpret_cast<void**>(&host_stack.start),
                        &host_stack.size);
  pthread_attr_destroy(&attributes);
}

}  // namespace

LibraryCall::LibraryCall(const char* name, Kind kind, bool waits)
    : name(name), kind(kind), waits_(waits), outer_(library_call) {
  // In a kernel, or in another call on the device, all is device code already.
  if (kind == kOnHost || IsOnDevice()) return;
  library_call = this;
  if (outer_) return;
  if (!IsOnHostStack(reinterpret_cast<const char*>(&kind))) FindHostStack();
  outermost.name = name;
  outermost.start = std::chrono::steady_clock::now();
  outermost.access.emplace();
}

LibraryCall::~LibraryCall() {
  if (library_call != this) return;
  library_call = outer_;
  if (waits_) Synchronise();
  if (!outer_) outermost.access.reset();
}

void LibraryCall::RefuseHostStack(const void* address) const {
  const bool is_outermost = library_call == this && !outer_;
  if (is_outermost && IsOnHostStack(static_cast<const char*>(address))) {
    FaultInLibrary(cudaErrorIllegalAddress,
                   Sentence("is given the address of a variable of the host's"),
                   true);
  }
}

void SortByDigits(SortItem* items, int count) {
  std::stable_sort(items, items + count, [](auto& left, auto& right) {
    return left.digits < right.digits;
  });
}

bool IsOnHostStack(const char* address) {
  return size_t(address - host_stack.start) < host_stack.size;
}

void NoteLibraryStep() {
  if (++outermost.steps % kStepsBetweenReports != 0) return;
  const auto spent = std::chrono::steady_clock::now() - outermost.start;
  if (spent < kLongestLibraryCall) ReportProgress();
}

void FaultInLibrary(cudaError_t error,
                    const std::string& text,
                    bool is_out_of_bounds) {
  const std::string whole = std::string(outermost.name) + " " + text;
  gpu::CheckLaunch(error, {}, {whole, Backtrace(), is_out_of_bounds});
  std::abort();  // CheckLaunch ends the worker for each of these errors.
}

}  // namespace opkit::emulator
