#include <chrono>
#include <cstring>
#include <optional>

#include "device.h"
#include "paddle/phi/backends/cpu/cpu_context.h"
#include "paddle/phi/core/generator.h"

namespace opkit {
namespace {

struct GuardedAllocator : phi::Allocator {
  AllocationPtr Allocate(size_t size) override {
    // Paddle gives an empty tensor a null pointer too.
    void* data = size ? AllocateGuarded(size, conditions.flush, conditions.fill)
                      : nullptr;
    return AllocationPtr(new phi::Allocation(data, size, phi::CPUPlace()),
                         Release);
  }

  static void Release(phi::Allocation* allocation) {
    if (allocation->ptr()) FreeGuarded(allocation->ptr());
    delete allocation;
  }

  Conditions conditions;
};

thread_local GuardedAllocator host_allocator;

class CpuDevice : public Device {
 public:
  const char* backend() const override { return "CPU"; }

  const phi::DeviceContext& Begin(const Conditions& conditions) override {
    UseHost(conditions, &context_.emplace());
    context_->SetAllocator(&host_allocator);
    context_->SetZeroAllocator(&host_allocator);
    return *context_;
  }

  void Copy(void* to, const void* from, size_t size) override {
    std::memcpy(to, from, size);
  }

  double Seconds(const std::function<void()>& action) override {
    using Clock = std::chrono::steady_clock;
    const Clock::time_point start = Clock::now();
    action();
    return std::chrono::duration<double>(Clock::now() - start).count();
  }

 private:
  std::optional<phi::CPUContext> context_;
};

}  // namespace

void UseHost(const Conditions& conditions, phi::DeviceContext* context) {
  host_allocator.conditions = conditions;
  context->SetHostAllocator(&host_allocator);
  context->SetHostZeroAllocator(&host_allocator);
  phi::Generator* generator = phi::DefaultCPUGenerator().get();
  generator->SetCurrentSeed(conditions.seed);
  context->SetGenerator(generator);
  context->SetHostGenerator(generator);
}

}  // namespace opkit

opkit::Device* opkit_device() {
  static auto* device = new opkit::CpuDevice;
  return device;
}
