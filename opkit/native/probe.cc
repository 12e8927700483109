// A compiler that cannot build this is at fault itself, whatever the op.
#include <cstddef>

#ifndef __GLIBCXX__
#error "Paddle's wheel is built with libstdc++, so kernels must be too"
#endif

std::byte probe;
