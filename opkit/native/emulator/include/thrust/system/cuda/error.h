// Paddle's enforce.h includes this, and uses nothing of it.
#pragma once

#include <cuda_runtime.h>
