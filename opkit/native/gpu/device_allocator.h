// Device memory in which a kernel's mistakes show. It is poisoned, and lies
// between margins that are looked at after the call.
#pragma once

#include <algorithm>
#include <map>
#include <vector>

#include "paddle/phi/core/allocator.h"
#include "platform.h"

namespace opkit::gpu {

class DeviceAllocator : public phi::Allocator {
 public:
  void Begin(const Conditions& conditions) {
    conditions_ = conditions;
    for (const auto& [size, data] : spare_) cudaFree(data - kMargin);
    spare_.clear();
  }

  AllocationPtr Allocate(size_t size) override {
    return AllocationPtr(
        new phi::Allocation(size ? Take(size) : nullptr, size, phi::GPUPlace()),
        [this](phi::Allocation* allocation) {
          if (allocation->ptr()) Give(static_cast<char*>(allocation->ptr()));
          delete allocation;
        });
  }

  void InspectMargins() const {
    for (const auto& [data, buffer] : live_) InspectMargins(data, buffer);
  }

 private:
  struct LiveBuffer {
    size_t size;
    uint8_t fill;
  };

  // Under compute-sanitizer a margin would only hide what that can see. It is a
  // multiple of the 256 bytes to which CUDA aligns.
  inline static const size_t kMargin = getenv("OPKIT_NO_MARGINS") ? 0 : 4096;

  char* Take(size_t size) {
    char* data = nullptr;
    if (const auto found = spare_.find(size); found != spare_.end()) {
      data = found->second;
      spare_.erase(found);
    } else {
      void* allocation = nullptr;
      Require(cudaMalloc(&allocation, size + 2 * kMargin));
      Require(cudaMemset(allocation, conditions_.fill, size + 2 * kMargin));
      data = static_cast<char*>(allocation) + kMargin;
      Confine(allocation, data, size);
    }
    live_[data] = {size, conditions_.fill};
    return data;
  }

  void Give(char* data) {
    const LiveBuffer buffer = live_.extract(data).mapped();
    if (conditions_.is_timed) {
      // Paddle's and torch's allocators keep memory, so time must not be spent
      // on asking the driver for it.
      spare_.emplace(buffer.size, data);
    } else {
      InspectMargins(data, buffer);
      cudaFree(data - kMargin);
    }
  }

  static void InspectMargins(char* data, const LiveBuffer& buffer) {
    Confine(data - kMargin, data - kMargin, buffer.size + 2 * kMargin);
    const std::vector<uint8_t> untouched(kMargin, buffer.fill);
    std::vector<uint8_t> margin(untouched);
    for (char* start : {data + buffer.size, data - kMargin}) {
      // An error here is that of an earlier call, and is reported there.
      cudaMemcpy(margin.data(), start, kMargin, cudaMemcpyDeviceToHost);
      if (margin == untouched) continue;
      const auto changed =
          std::mismatch(margin.begin(), margin.end(), untouched.begin()).first;
      const ptrdiff_t offset = start - data + (changed - margin.begin());
      const BufferContents contents = ContentsOfBuffer(data, buffer.size);
      Die("bounds",
          Sentence("the kernel writes {place}",
                   {{"place", DescribeOverrun(contents, buffer.size, offset)}}),
          {});
    }
    Confine(data - kMargin, data, buffer.size);
  }

  Conditions conditions_;
  std::map<char*, LiveBuffer> live_;
  std::multimap<size_t, char*> spare_;
};

}  // namespace opkit::gpu
