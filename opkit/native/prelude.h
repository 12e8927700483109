// What is precompiled. Which kernel_registry.h this finds depends on the build.
#include <cinttypes>  // Some kernels get PRId64 through a header of glog.
#include <climits>

#include "opkit/probes.h"
#include "paddle/phi/core/kernel_registry.h"
