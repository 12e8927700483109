// thrust's OpenMP system plays the device, with one thread. These are CUDA's
// names for its policy. opkit/build/cccl.py says how the rest is fitted.
#pragma once

#include <cuda_runtime.h>
#include <thrust/system/omp/detail/execution_policy.h>

namespace thrust {
namespace system::omp {
namespace detail {

struct par_t : execution_policy<par_t> {
  constexpr par_t() {}
  par_t on(cudaStream_t) const { return {}; }

  // The workspace comes from the device's heap, whatever the allocator.
  template <typename Allocator>
  par_t operator()(Allocator&&) const {
    return {};
  }
};

}  // namespace detail

inline constexpr detail::par_t par;

}  // namespace system::omp

namespace omp {
using system::omp::par;
}

namespace cuda {
using system::omp::par;
inline constexpr auto& par_nosync = par;
}  // namespace cuda

}  // namespace thrust
