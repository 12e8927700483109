// cuRAND's generators for device code. NVIDIA's own header is used where nvcc
// has it.
#pragma once

#if defined(__CUDART_API_VERSION) && __has_include(<curand_uniform.h>)
#include_next <curand_kernel.h>
#else
#include "opkit/philox.h"
#endif
