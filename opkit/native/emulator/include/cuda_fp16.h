#pragma once

#include "opkit/cuda/narrow.h"

OPKIT_NARROW(__half, half, 10)
using half = __half;
using half2 = __half2;
