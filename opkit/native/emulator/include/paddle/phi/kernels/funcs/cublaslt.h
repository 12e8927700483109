// Paddle's matmul includes this. For the emulator's version of CUDA it then
// uses funcs::Blas, and nothing of cuBLASLt.
#pragma once
