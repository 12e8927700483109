#pragma once

#include "../device.h"
#include "paddle/phi/backends/gpu/gpu_context.h"

namespace opkit::gpu {

// A worker has one GPU, and one stream on it.
phi::GPUContext& TheContext();

}  // namespace opkit::gpu
