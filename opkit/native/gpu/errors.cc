// CUDA's errors in plain words, and what becomes of a run that meets one.
#include <stdexcept>

#include "platform.h"

namespace opkit::gpu {
namespace {

struct Known {
  int number;
  std::string meaning;
  // For an error after which every call fails, how the worker says it ended.
  const char* death;
};

const Known kKnownErrors[] = {
    {1,
     Sentence(
         "an argument is invalid, such as a copy that leaves its buffer, more "
         "than 48 KiB of static and dynamic shared memory together, or a block "
         "above __launch_bounds__"),
     nullptr},
    {2,
     Sentence("the device is out of memory. Look for a size that is computed "
              "wrongly "
              "or memory that is never freed, or try smaller cases"),
     nullptr},
    {9,
     Sentence("the launch configuration is invalid. No size may be 0, as it is "
              "for an "
              "empty tensor. A block holds at most 1024 threads, 64 of them "
              "along z, "
              "and a grid at most 65535 blocks along y and z"),
     nullptr},
    {35,
     Sentence("there is no NVIDIA driver, or it is older than nvcc needs"),
     nullptr},
    {100, Sentence("the driver sees no GPU"), nullptr},
    {209, Sentence("the kernel was not compiled for this GPU"), nullptr},
    {700,
     Sentence("illegal memory access, as by an index out of bounds, a null "
              "pointer or "
              "a pointer to host memory"),
     "device"},
    {701,
     Sentence("a block this large needs more registers than there are"),
     nullptr},
    {702, Sentence("the kernel ran longer than the display allows"), "device"},
    {710, Sentence("an assertion failed in the kernel"), "trap"},
    {714, Sentence("a thread ran out of stack"), "device"},
    {715,
     Sentence("the kernel stopped itself, or met an illegal instruction"),
     "stop"},
    {716,
     Sentence("an address is not aligned for the type that is read"),
     "device"},
    {717,
     Sentence("an atomic was used on memory that does not allow it"),
     "device"},
    {718,
     Sentence("the kernel called through an invalid function pointer"),
     "device"},
    {719,
     Sentence("the kernel stopped itself, or used an invalid pointer"),
     "stop"},
};

const Known* Find(cudaError_t error) {
  for (const Known& known : kKnownErrors) {
    if (known.number == error) return &known;
  }
  return nullptr;
}

void DieIfPoisoned(cudaError_t error, Evidence evidence) {
  const Known* known = Find(error);
  if (!known || !known->death) return;
  for (void* frame : Backtrace()) evidence.frames.push_back(frame);
  const std::string number = "CUDA error(" + std::to_string(error) + "): ";
  Die(evidence.is_out_of_bounds ? "bounds" : known->death,
      evidence.text.empty() ? Explain(error) : number + evidence.text,
      evidence.frames);
}

std::string Sizes(dim3 sizes) {
  return '(' + std::to_string(sizes.x) + ", " + std::to_string(sizes.y) + ", " +
         std::to_string(sizes.z) + ')';
}

}  // namespace

std::string Explain(cudaError_t error) {
  const Known* known = Find(error);
  return "CUDA error(" + std::to_string(error) +
         "): " + (known ? known->meaning : cudaGetErrorString(error));
}

void CheckLaunch(cudaError_t error,
                 const LaunchShape& shape,
                 Evidence evidence) {
  if (error == cudaSuccess) return;
  DieIfPoisoned(error, evidence);
  std::string text = Sentence(
      "a launch with the grid {grid}, the block {block} and {bytes} bytes of "
      "dynamic shared memory fails with {error}",
      {{"grid", Sizes(shape.grid)},
       {"block", Sizes(shape.block)},
       {"bytes", std::to_string(shape.shared_bytes)},
       {"error", Explain(error)}});
  if (!evidence.text.empty()) text += ". " + evidence.text;
  AddHazard("launch", text, Backtrace());
}

void Require(cudaError_t error) {
  if (error == cudaSuccess) return;
  DieIfPoisoned(error, {});
  cudaGetLastError();
  throw std::runtime_error(Explain(error));
}

}  // namespace opkit::gpu
