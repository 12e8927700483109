// A thrust::device_vector lies in device memory, which the host cannot reach.
#pragma once

#include <cuda_runtime.h>
#include <thrust/mr/fancy_pointer_resource.h>
#include <thrust/system/omp/pointer.h>

#include <new>

namespace thrust::system::omp {

template <cudaError_t (*kAllocate)(void**, size_t)>
struct cuda_resource final : mr::memory_resource<> {
  void* do_allocate(size_t size, size_t) override {
    void* data = nullptr;
    if (kAllocate(&data, size) != cudaSuccess) throw std::bad_alloc();
    return data;
  }

  void do_deallocate(void* data, size_t, size_t) override { cudaFree(data); }
};

using memory_resource =
    mr::fancy_pointer_resource<cuda_resource<cudaMalloc>, pointer<void>>;
using universal_memory_resource =
    mr::fancy_pointer_resource<cuda_resource<cudaMallocHost>,
                               universal_pointer<void>>;
using universal_host_pinned_memory_resource = universal_memory_resource;

}  // namespace thrust::system::omp
