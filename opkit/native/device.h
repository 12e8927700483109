// Where an op's kernels run. A library gets the first opkit_device among those
// that it links: that of a GPU runtime, or else the CPU's.
#pragma once

#include <functional>

#include "conditions.h"
#include "paddle/phi/core/device_context.h"

namespace opkit {

class Device {
 public:
  // As PD_REGISTER_KERNEL spells it.
  virtual const char* backend() const = 0;
  // The context lasts until the next call.
  virtual const phi::DeviceContext& Begin(const Conditions& conditions) = 0;
  // Waits for the kernel, and reports what it left wrong.
  virtual void Finish() {}
  // Either side may be on the host.
  virtual void Copy(void* to, const void* from, size_t size) = 0;
  virtual double Seconds(const std::function<void()>& action) = 0;

 protected:
  ~Device() = default;
};

// Sets up all that a context has for the host's memory and random numbers.
void UseHost(const Conditions& conditions, phi::DeviceContext* context);

}  // namespace opkit

extern "C" opkit::Device* opkit_device();
