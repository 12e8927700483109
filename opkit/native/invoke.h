// Loading an op's library, and calling its InferMeta functions and kernels.
#pragma once

#include "device.h"
#include "opkit/registry.h"

namespace opkit {

// An input that is absent and an output that is not wanted are null.
using Inputs = std::vector<const phi::DenseTensor*>;
using Outputs = std::vector<phi::DenseTensor*>;

inline size_t BytesOf(const phi::DenseTensor& tensor) {
  return tensor.numel() * phi::SizeOf(tensor.dtype());
}

using Inference = std::function<void(void** arguments, phi::MetaConfig config)>;
// As AddInferMeta, for a function that has a state.
void AddInference(const std::string& entry, Inference function);

// Gives the number by which messages name the library.
int Load(const char* path);

Device& DeviceOf(int library);

std::vector<std::pair<phi::DataType, Kernel>> KernelsNamed(
    int library, const std::string& name);

// Some address in the library.
const void* AddressIn(int library);

// A line for each registered kernel: its name, backend, dtype and parameter
// types, with tabs between them.
std::string ListKernels(int library);

// The messages are written by run/worker/wire.py.
void RunInferMeta(const char* message,
                  const Inputs& inputs,
                  const Outputs& outputs,
                  bool is_runtime);
// `context` is of the library's device. It runs `times` times in a row.
void RunKernel(const char* message,
               const Inputs& inputs,
               const Outputs& outputs,
               const phi::DeviceContext& context,
               int times = 1);

}  // namespace opkit
