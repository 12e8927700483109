// CUDA, as the emulator has it. opkit/source/cuda.py rewrites the syntax
// that is not C++, and these headers supply the rest.
#pragma once

#include "opkit/cuda/api.h"
#include "opkit/cuda/atomics.h"
#include "opkit/cuda/kernel.h"
#include "opkit/cuda/library.h"
#include "opkit/cuda/math.h"
#include "opkit/cuda/ptx.h"
#include "opkit/cuda/vectors.h"
#include "opkit/cuda/warp.h"
