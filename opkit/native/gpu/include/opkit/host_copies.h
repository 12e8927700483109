// Running one of the wheel's CPU functions in place of its GPU twin, which only
// a GPU build of Paddle has. opkit/build/stand_ins.py generates, for each twin:
//
//   HostCopies host("phi::SumKernel");
//   SumKernel<float, CPUContext>(host(dev_ctx), host(x), ..., host(out));
//   host.CopyBack();
//
// Each device buffer that an argument points into is copied whole, and once. So
// slices, shared buffers and results in place all keep their meaning.
#pragma once

#include <memory>
#include <vector>

#include "paddle/phi/backends/cpu/cpu_context.h"
#include "paddle/phi/common/int_array.h"
#include "paddle/phi/core/dense_tensor.h"

namespace Eigen {
struct DefaultDevice;
struct GpuDevice;
}  // namespace Eigen

namespace phi {
class GPUContext;
}

namespace opkit::gpu {

class HostCopies {
  using Tensor = phi::DenseTensor;
  using Inputs = std::vector<const Tensor*>;

 public:
  // Tensors of the half type `narrow` are float32 to the CPU function. That is
  // for a function which the wheel does not have in that type.
  explicit HostCopies(const char* name,
                      phi::DataType narrow = phi::DataType::UNDEFINED);
  ~HostCopies();

  const phi::CPUContext& operator()(const phi::GPUContext&);
  const Eigen::DefaultDevice& operator()(const Eigen::GpuDevice&);
  phi::DataType operator()(phi::DataType dtype) const;
  phi::Place operator()(const phi::Place&) const { return phi::CPUPlace(); }

  const Tensor& operator()(const Tensor& input);
  const Tensor* operator()(const Tensor* input);
  Inputs operator()(const Inputs& inputs);
  std::vector<Tensor> operator()(const std::vector<Tensor>& inputs);
  paddle::optional<Tensor> operator()(const paddle::optional<Tensor>& input);
  paddle::optional<Inputs> operator()(const paddle::optional<Inputs>& inputs);

  Tensor* operator()(Tensor* output);
  std::vector<Tensor*> operator()(const std::vector<Tensor*>& outputs);
  std::vector<Tensor*>* operator()(std::vector<Tensor*>* outputs);

  template <typename T>
  T* operator()(T* pointer) {
    return static_cast<T*>(Pointer(pointer, !std::is_const_v<T>));
  }

  template <typename Value>
  auto operator()(const Value& value) {
    return Attribute(value, 0);
  }

  // A reduction on the GPU heeds only the size of its output, and one on the
  // CPU its shape too. This gives the copy that shape until it is copied back.
  void FitToReduction(const Tensor& x,
                      const phi::IntArray& axes,
                      bool keeps_dims,
                      Tensor* out);

  // Some CPU functions divide by the size of an empty input. They are not
  // needed if all their tensors, outputs too, are there already and are empty.
  bool HasWork() const;

  void CopyBack();

 private:
  // This one is for an Eigen::TensorMap.
  template <typename Map, typename = typename Map::StoragePointerType>
  Map Attribute(Map map, int) {
    // A map may be longer than its buffer, if only its start is used.
    if (map.size() > 0) RequireOnDevice(map.data());
    return Map((*this)(map.data()), map.dimensions());
  }

  template <typename Value>
  Value Attribute(const Value& value, ...) {
    return value;
  }

  void RequireOnDevice(const void* data) const;
  void* Pointer(const void* pointer, bool is_written);

  struct Copies;
  const std::unique_ptr<Copies> copies_;
};

// Copy between the host and what has to be a part of one device buffer. If it
// is not, they end the run and say that `name` went out of bounds.
void ReadDevice(const char* name, const void* from, void* to, size_t size);
void WriteDevice(const char* name, const void* from, void* to, size_t size);

}  // namespace opkit::gpu
