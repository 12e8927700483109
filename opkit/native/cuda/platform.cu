// The GPU runtime's footing on NVIDIA's CUDA.
#include "../gpu/platform.h"

#include <dlfcn.h>

#include <map>

#include "paddle/phi/backends/gpu/gpu_context.h"

namespace opkit::gpu {
namespace {

bool is_timed = false;
// The part of each allocation that a kernel may use.
std::map<void*, Buffer> confined;

// Waiting for each kernel lays an error at the launch that caused it.
cudaError_t Checked(cudaError_t error, const LaunchShape& shape) {
  const bool waits = error == cudaSuccess && !is_timed;
  CheckLaunch(waits ? cudaDeviceSynchronize() : error, shape);
  return error;
}

}  // namespace

void Prepare(const Conditions& conditions) { is_timed = conditions.is_timed; }

void Confine(void* allocation, void* data, size_t size) {
  confined[allocation] = {static_cast<char*>(data), size};
}

Buffer FindBuffer(const void* address) {
  // The driver is not linked, as a machine that only compiles has none.
  static const auto find_allocation =
      reinterpret_cast<int (*)(char**, size_t*, const void*)>(
          dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuMemGetAddressRange_v2"));
  Buffer whole;
  if (find_allocation(&whole.data, &whole.size, address) != 0) return {};
  // An entry may be that of an earlier allocation at the same address.
  const Buffer part = confined[whole.data];
  const bool is_current =
      part.data && part.size + 2 * (part.data - whole.data) == whole.size;
  return is_current ? part : whole;
}

}  // namespace opkit::gpu

// The linker's --wrap sends each launch through here, so that the source stays
// as it is. opkit/build/nvcc.py lists the same names.
#define OPKIT_WRAP_LAUNCH(name, Kernel)                                      \
  extern "C" cudaError_t __real_##name(                                      \
      Kernel, dim3, dim3, void**, size_t, cudaStream_t);                     \
  extern "C" cudaError_t __wrap_##name(Kernel kernel,                        \
                                       dim3 grid,                            \
                                       dim3 block,                           \
                                       void** arguments,                     \
                                       size_t shared_bytes,                  \
                                       cudaStream_t stream) {                \
    return opkit::gpu::Checked(                                              \
        __real_##name(kernel, grid, block, arguments, shared_bytes, stream), \
        {grid, block, shared_bytes});                                        \
  }

OPKIT_WRAP_LAUNCH(cudaLaunchKernel, const void*)
OPKIT_WRAP_LAUNCH(cudaLaunchCooperativeKernel, const void*)
#if CUDART_VERSION >= 13000
OPKIT_WRAP_LAUNCH(__cudaLaunchKernel, cudaKernel_t)
#endif

#if __has_include("unsupported/Eigen/CXX11/Tensor")
#include "unsupported/Eigen/CXX11/Tensor"

Eigen::GpuDevice* phi::GPUContext::eigen_device() const {
  static const cudaStream_t own_stream = stream();
  static auto* device =
      new Eigen::GpuDevice(new Eigen::GpuStreamDevice(&own_stream));
  return device;
}
#endif
