// One use of PD_BUILD_OP or of a gradient's macro, and how it is called.
#pragma once

#include "../invoke.h"
#include "paddle/phi/api/ext/op_meta_info.h"

namespace opkit::custom {

struct Registration {
  std::string entry;  // Its name in op.yaml.
  size_t order;       // 0 for the forward op.
  std::vector<std::string> inputs, outputs, attributes;
  std::unordered_map<std::string, std::string> in_place;  // By input.
  paddle::KernelFunc kernel = nullptr;
  paddle::InferShapeFunc infer_shape = nullptr;
  paddle::InferDtypeFunc infer_dtype = nullptr;
};

// Both take a list of tensors for each input, then the attributes, then a list
// for each output. The list of an absent tensor is empty. A kernel's arguments
// begin with the context.
void CallKernel(const Registration& op, void** arguments);
void Infer(const Registration& op, void** arguments);

// The context of the call that is running.
inline const phi::DeviceContext* context = nullptr;

}  // namespace opkit::custom
