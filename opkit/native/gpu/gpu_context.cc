// phi::GPUContext and what is known of the device. The CPU wheel has their
// headers, and none of their code.
#include "../type_info.h"
#include "gpu_device.h"
#include "platform.h"

#ifndef __CUDART_API_VERSION
#include "opkit/eigen_device.h"
#endif

namespace phi {

using opkit::gpu::Require;

namespace backends::gpu {

const gpuDeviceProp& GetDeviceProperties(int) {
  static const gpuDeviceProp properties = [] {
    gpuDeviceProp found;
    Require(cudaGetDeviceProperties(&found, 0));
    return found;
  }();
  return properties;
}

int GetCurrentDeviceId() { return 0; }
int GetGPUDeviceCount() { return 1; }
void SetDeviceId(int) {}

int GetGPUComputeCapability(int id) {
  return GetDeviceProperties(id).major * 10 + GetDeviceProperties(id).minor;
}

int GetGPUMultiProcessors(int id) {
  return GetDeviceProperties(id).multiProcessorCount;
}

int GetGPUMaxThreadsPerMultiProcessor(int id) {
  return GetDeviceProperties(id).maxThreadsPerMultiProcessor;
}

int GetGPUMaxThreadsPerBlock(int id) {
  return GetDeviceProperties(id).maxThreadsPerBlock;
}

std::array<unsigned int, 3> GetGpuMaxGridDimSize(int id) {
  const int* sizes = GetDeviceProperties(id).maxGridSize;
  return {unsigned(sizes[0]), unsigned(sizes[1]), unsigned(sizes[2])};
}

void GpuMemcpyAsync(void* to,
                    const void* from,
                    size_t size,
                    gpuMemcpyKind kind,
                    gpuStream_t stream) {
  Require(cudaMemcpyAsync(to, from, size, kind, stream));
}

void GpuMemcpySync(void* to,
                   const void* from,
                   size_t size,
                   gpuMemcpyKind kind) {
  Require(cudaMemcpy(to, from, size, kind));
}

void GpuMemsetAsync(void* to, int value, size_t size, gpuStream_t stream) {
  Require(cudaMemsetAsync(to, value, size, stream));
}

void GpuStreamSync(gpuStream_t stream) {
  Require(cudaStreamSynchronize(stream));
}

void GpuDeviceSync() { Require(cudaDeviceSynchronize()); }
gpuError_t GpuGetLastError() { return cudaGetLastError(); }

}  // namespace backends::gpu

struct GPUContext::Impl {
  GPUPlace place;
  // It waits for the default stream, and that for it.
  gpuStream_t stream;
};

GPUContext::GPUContext(const GPUPlace& place, bool, int)
    : impl_(new Impl{place, nullptr}) {
  Require(cudaStreamCreate(&impl_->stream));
}

GPUContext::~GPUContext() = default;
const Place& GPUContext::GetPlace() const { return impl_->place; }
gpuStream_t GPUContext::stream() const { return impl_->stream; }
void GPUContext::Wait() const { backends::gpu::GpuStreamSync(stream()); }

int GPUContext::GetComputeCapability() const {
  return backends::gpu::GetGPUComputeCapability(0);
}

int GPUContext::GetSMCount() const {
  return backends::gpu::GetGPUMultiProcessors(0);
}

int GPUContext::GetMaxPhysicalThreadCount() const {
  return GetSMCount() * backends::gpu::GetGPUMaxThreadsPerMultiProcessor(0);
}

int GPUContext::GetMaxThreadsPerBlock() const {
  return backends::gpu::GetGPUMaxThreadsPerBlock(0);
}

std::array<unsigned int, 3> GPUContext::GetCUDAMaxGridDimSize() const {
  return backends::gpu::GetGpuMaxGridDimSize(0);
}

#ifndef __CUDART_API_VERSION  // With nvcc it is in cuda/platform.cu.
Eigen::GpuDevice* GPUContext::eigen_device() const {
  static Eigen::GpuDevice device;
  return &device;
}
#endif

template class TypeInfoTraits<DeviceContext, GPUContext>;

// The CPU wheel's generator refuses this, and the kit has one for both sides.
std::pair<uint64_t, uint64_t> Generator::IncrementOffset(uint64_t increment) {
  GeneratorState& now = states_[current_index];
  return {now.seed, std::exchange(now.offset, now.offset + increment)};
}

template <typename Status>
std::string enforce::GetExternalErrorMsg(Status error) {
  return opkit::gpu::Explain(static_cast<cudaError_t>(error));
}

template std::string enforce::GetExternalErrorMsg(cudaError_t);

}  // namespace phi
