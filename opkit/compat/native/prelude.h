// Precompiled, and given only to a file that includes as much itself.
#include <ATen/ATen.h>
#include <gtest/gtest.h>
#ifdef OPKIT_TORCH_ALL
#include <torch/all.h>
#endif

#include "opkit/file_manager.h"
