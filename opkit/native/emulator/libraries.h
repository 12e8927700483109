// What is precompiled, after prelude.h, for an op that uses these libraries.
// Paddle's own helpers are left out, as an adopted op may bring other versions.
#include <curand_kernel.h>
#include <thrust/adjacent_difference.h>
#include <thrust/binary_search.h>
#include <thrust/device_vector.h>
#include <thrust/execution_policy.h>
#include <thrust/host_vector.h>
#include <thrust/iterator/constant_iterator.h>
#include <thrust/iterator/discard_iterator.h>
#include <thrust/random.h>
#include <thrust/sequence.h>
#include <thrust/sort.h>
#include <thrust/unique.h>

#include <cub/cub.cuh>

#if __has_include(<Eigen/Core>)
#include <unsupported/Eigen/CXX11/Tensor>
#endif
