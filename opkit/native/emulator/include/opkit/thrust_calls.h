// What opkit/build/cccl.py puts where thrust chooses a system for an algorithm.
#pragma once

#include <cuda_runtime.h>

#include <type_traits>

namespace thrust::system::omp::detail {
template <typename Derived>
struct execution_policy;
}

namespace opkit::emulator {

template <typename Derived>
constexpr bool IsDevicePolicy(
    const thrust::system::omp::detail::execution_policy<Derived>*) {
  return true;
}

constexpr bool IsDevicePolicy(const void*) { return false; }

// An algorithm runs on the device if any of its policies is the device's. On a
// GPU it then returns only when its kernels have ended.
template <typename... Policies>
LibraryCall ThrustCall(const char* name,
                       LibraryCall::Kind kind,
                       const Policies&... policies) {
  if (!(IsDevicePolicy(&policies) || ...)) {
    return LibraryCall(name, LibraryCall::kOnHost);
  }
  return LibraryCall(name, kind, /*waits=*/true);
}

}  // namespace opkit::emulator
