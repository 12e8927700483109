#pragma once

#include "opkit/cuda/narrow.h"

OPKIT_NARROW(__nv_bfloat16, bfloat16, 7)
using nv_bfloat16 = __nv_bfloat16;
using nv_bfloat162 = __nv_bfloat162;
