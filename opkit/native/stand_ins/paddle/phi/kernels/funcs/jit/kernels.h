// Paddle's build writes this header, and the wheel leaves it out. The kernels
// that it would name are registered by the wheel's library already.
#pragma once

#include "paddle/phi/kernels/funcs/jit/helper.h"
#include "paddle/phi/kernels/funcs/jit/registry.h"
