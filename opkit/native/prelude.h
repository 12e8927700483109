// What is precompiled. Which kernel_registry.h this finds depends on the build.
#include "opkit/probes.h"
#include "paddle/phi/core/kernel_registry.h"
