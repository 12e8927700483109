// Of thrust, only what kernels use to take a short list to the device.
#pragma once

#include <cuda_runtime.h>
#include <thrust/host_vector.h>

#include <memory>
#include <vector>

namespace thrust {

template <typename T>
class device_vector {
 public:
  device_vector(const std::vector<T>& items = {}) : size_(items.size()) {
    T* data = nullptr;
    if (cudaMalloc(&data, size_ * sizeof(T))) throw std::bad_alloc();
    data_.reset(data);
    cudaMemcpy(data, items.data(), size_ * sizeof(T), cudaMemcpyHostToDevice);
  }

  explicit device_vector(size_t size, const T& value = T())
      : device_vector(std::vector<T>(size, value)) {}

  template <typename Iterator, typename = decltype(*Iterator())>
  device_vector(Iterator first, Iterator last)
      : device_vector(std::vector<T>(first, last)) {}

  T* data() const { return data_.get(); }
  size_t size() const { return size_; }

 private:
  struct Free {
    void operator()(T* data) const { cudaFree(data); }
  };

  std::unique_ptr<T, Free> data_;
  size_t size_;
};

template <typename T>
T* raw_pointer_cast(T* pointer) {
  return pointer;
}

}  // namespace thrust
