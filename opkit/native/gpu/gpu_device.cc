#include "gpu_device.h"

#include "device_allocator.h"

namespace opkit::gpu {
namespace {

class GpuDevice : public Device {
 public:
  const char* backend() const override { return "GPU"; }

  const phi::DeviceContext& Begin(const Conditions& conditions) override {
    cudaGetLastError();
    Prepare(conditions);
    allocator_.Begin(conditions);
    phi::GPUContext& context = TheContext();
    UseHost(conditions, &context);
    context.SetAllocator(&allocator_);
    context.SetZeroAllocator(&allocator_);
    return context;
  }

  void Finish() override {
    const cudaError_t ignored = cudaGetLastError();
    Require(cudaDeviceSynchronize());
    if (ignored != cudaSuccess) {
      AddHazard("launch",
                Sentence("a call to CUDA fails unseen with {error}",
                         {{"error", Explain(ignored)}}),
                {});
    }
    allocator_.InspectMargins();
  }

  void Copy(void* to, const void* from, size_t size) override {
    Require(cudaMemcpy(to, from, size, cudaMemcpyDefault));
  }

  double Seconds(const std::function<void()>& action) override {
    cudaEvent_t start, end;
    Require(cudaEventCreate(&start));
    Require(cudaEventCreate(&end));
    Require(cudaEventRecord(start, TheContext().stream()));
    action();
    Require(cudaEventRecord(end, TheContext().stream()));
    Require(cudaEventSynchronize(end));
    float milliseconds = 0;
    Require(cudaEventElapsedTime(&milliseconds, start, end));
    cudaEventDestroy(start);
    cudaEventDestroy(end);
    return milliseconds / 1000;
  }

 private:
  DeviceAllocator allocator_;
};

}  // namespace

phi::GPUContext& TheContext() {
  static auto* context = new phi::GPUContext(phi::GPUPlace());
  return *context;
}

}  // namespace opkit::gpu

opkit::Device* opkit_device() {
  opkit::gpu::TheContext();  // A missing driver shows as the library loads.
  static auto* device = new opkit::gpu::GpuDevice;
  return device;
}
