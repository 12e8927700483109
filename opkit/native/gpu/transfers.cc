// PHI's ways to allocate and to copy, between host and device.
#include "gpu_device.h"
#include "paddle/phi/common/memory_utils.h"
#include "paddle/phi/core/tensor_utils.h"
#include "platform.h"

namespace phi {

static bool IsOnGpu(const Place& place) {
  return place.GetType() == AllocationType::GPU;
}

namespace memory_utils {

Allocator::AllocationPtr Alloc(const Place& place, size_t size) {
  const GPUContext& context = opkit::gpu::TheContext();
  const Allocator& allocator =
      IsOnGpu(place) ? context.GetAllocator() : context.GetHostAllocator();
  return const_cast<Allocator&>(allocator).Allocate(size);
}

Allocator::AllocationPtr Alloc(const Place& place, size_t size, const Stream&) {
  return Alloc(place, size);
}

std::shared_ptr<Allocation> AllocShared(const Place& place, size_t size) {
  return Alloc(place, size);
}

std::shared_ptr<Allocation> AllocShared(const Place& place,
                                        size_t size,
                                        const Stream&) {
  return Alloc(place, size);
}

void Copy(const Place& to_place,
          void* to,
          const Place& from_place,
          const void* from,
          size_t size,
          void* stream) {
  constexpr cudaMemcpyKind kKinds[2][2] = {
      {cudaMemcpyHostToHost, cudaMemcpyHostToDevice},
      {cudaMemcpyDeviceToHost, cudaMemcpyDeviceToDevice}};
  if (size == 0) return;
  opkit::gpu::Require(
      cudaMemcpyAsync(to,
                      from,
                      size,
                      kKinds[IsOnGpu(from_place)][IsOnGpu(to_place)],
                      static_cast<cudaStream_t>(stream)));
}

void Copy(const Place& to_place,
          void* to,
          const Place& from_place,
          const void* from,
          size_t size) {
  Copy(to_place, to, from_place, from, size, nullptr);
}

}  // namespace memory_utils

// The host's memory is never pinned, so a copy to it is done when it returns.
template <typename Context>
void Copy(const Context&,
          const DenseTensor& from,
          Place place,
          bool,
          DenseTensor* to) {
  const GPUContext& context = opkit::gpu::TheContext();
  const DenseTensor source = from;  // `to` may be `from`.
  to->Resize(source.dims()).set_layout(source.layout());
  void* data = IsOnGpu(place) ? context.Alloc(to, source.dtype())
                              : context.HostAlloc(to, source.dtype());
  if (source.numel() == 0 || data == source.data()) return;
  memory_utils::Copy(place,
                     data,
                     source.place(),
                     source.data(),
                     source.numel() * SizeOf(source.dtype()),
                     context.stream());
}

template void Copy(
    const GPUContext&, const DenseTensor&, Place, bool, DenseTensor*);
template void Copy(
    const DeviceContext&, const DenseTensor&, Place, bool, DenseTensor*);

template <typename T>
void TensorFromArray(const T* from,
                     const size_t& count,
                     const DeviceContext& context,
                     DenseTensor* to) {
  to->Resize({static_cast<int64_t>(count)});
  memory_utils::Copy(context.GetPlace(),
                     context.Alloc<T>(to),
                     CPUPlace(),
                     from,
                     count * sizeof(T));
}

// Both go through an array, for std::vector<bool> has none.
template <typename T>
void TensorFromVector(const std::vector<T>& from,
                      const DeviceContext& context,
                      DenseTensor* to) {
  const std::unique_ptr<T[]> items(new T[from.size()]);
  for (size_t i = 0; i < from.size(); ++i) items[i] = from[i];
  TensorFromArray(items.get(), from.size(), context, to);
}

template <typename T>
void TensorToVector(const DenseTensor& from,
                    const DeviceContext&,
                    std::vector<T>* to) {
  const size_t count = from.numel();
  const std::unique_ptr<T[]> items(new T[count]);
  memory_utils::Copy(
      CPUPlace(), items.get(), from.place(), from.data<T>(), count * sizeof(T));
  *to = std::vector<T>(items.get(), items.get() + count);
}

#define OPKIT_INSTANTIATE(T)                                        \
  template void TensorFromArray(                                    \
      const T*, const size_t&, const DeviceContext&, DenseTensor*); \
  template void TensorFromVector(                                   \
      const std::vector<T>&, const DeviceContext&, DenseTensor*);   \
  template void TensorToVector(                                     \
      const DenseTensor&, const DeviceContext&, std::vector<T>*);
OPKIT_INSTANTIATE(bool)
OPKIT_INSTANTIATE(int32_t)
OPKIT_INSTANTIATE(int64_t)
OPKIT_INSTANTIATE(float)
OPKIT_INSTANTIATE(double)
OPKIT_INSTANTIATE(dtype::float16)
OPKIT_INSTANTIATE(dtype::bfloat16)
#undef OPKIT_INSTANTIATE

}  // namespace phi
