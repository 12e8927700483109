// The functions of Paddle's C++ API that make and move tensors, in place of the
// wheel's. These take memory from the context of the call. So it is guarded and
// poisoned as a kernel's is, and it can be on a GPU that the wheel lacks.
#include "paddle/phi/api/include/api.h"
#include "paddle/phi/api/include/context_pool.h"
#include "paddle/phi/backends/context_pool.h"
#include "paddle/phi/core/visit_type.h"
#include "registration.h"

namespace opkit::custom {
namespace {

using paddle::Tensor;
using phi::DataType;
using phi::DenseTensor;
using phi::Place;

const phi::DeviceContext& RunningContext() {
  PD_CHECK(context, "opkit cannot make a tensor before the op is called.");
  return *context;
}

// Throws for a place that this target lacks.
bool IsOnDevice(const Place& place) {
  using Type = phi::AllocationType;
  const Type type = place.GetType();
  if (type == Type::CPU || type == Type::UNDEFINED) return false;
  if (type == RunningContext().GetPlace().GetType()) return true;
  throw std::runtime_error("(Absent) " + place.DebugString());
}

DenseTensor* DenseOf(const Tensor& tensor) {
  PD_CHECK(tensor.defined(), "The tensor is not defined.");
  return static_cast<DenseTensor*>(tensor.impl().get());
}

void* Allocate(DenseTensor* tensor, DataType dtype, const Place& place) {
  PD_CHECK(tensor->numel() >= 0, "A tensor cannot have a negative size.");
  return IsOnDevice(place) ? RunningContext().Alloc(tensor, dtype)
                           : RunningContext().HostAlloc(tensor, dtype);
}

Tensor Empty(const phi::DDim& dims, DataType dtype, const Place& place) {
  const auto dense = std::make_shared<DenseTensor>();
  Allocate(&dense->Resize(dims), dtype, place);
  return Tensor(dense);
}

Tensor Filled(Tensor tensor, const paddle::Scalar& value) {
  if (tensor.numel() == 0) return tensor;
  PD_VISIT_ALL_TYPES(
      tensor.dtype(), "full", ([&] {
        const std::unique_ptr<data_t[]> items(new data_t[tensor.numel()]);
        std::fill_n(items.get(), tensor.numel(), value.to<data_t>());
        opkit_device()->Copy(
            tensor.data(), items.get(), BytesOf(*DenseOf(tensor)));
      }));
  return tensor;
}

// A context for the host's side of an op that runs on a GPU.
const phi::DeviceContext& ContextAt(const Place& place) {
  const phi::DeviceContext& running = RunningContext();
  if (IsOnDevice(place) || !IsOnDevice(running.GetPlace())) return running;
  static auto* host = new phi::CPUContext;
  host->SetAllocator(&running.GetHostAllocator());
  host->SetZeroAllocator(&running.GetHostAllocator());
  host->SetHostAllocator(&running.GetHostAllocator());
  host->SetHostZeroAllocator(&running.GetHostAllocator());
  return *host;
}

}  // namespace
}  // namespace opkit::custom

namespace paddle {

using opkit::custom::Allocate;
using opkit::custom::ContextAt;
using opkit::custom::DenseOf;
using opkit::custom::Empty;
using opkit::custom::Filled;

namespace experimental {

// Most functions end with a place for the result, which only Python gives.
#define OPKIT_OUT , paddle::optional<Tensor*>

Tensor empty(const IntArray& shape,
             DataType dtype,
             const Place& place OPKIT_OUT) {
  return Empty(common::make_ddim(shape.GetData()), dtype, place);
}

Tensor empty_like(const Tensor& x, DataType dtype, const Place& place) {
  const bool has_place = place.GetType() != phi::AllocationType::UNDEFINED;
  return Empty(x.dims(),
               dtype == DataType::UNDEFINED ? x.dtype() : dtype,
               has_place ? place : x.place());
}

Tensor full(const IntArray& shape,
            const Scalar& value,
            DataType dtype,
            const Place& place OPKIT_OUT) {
  return Filled(empty(shape, dtype, place), value);
}

Tensor full_like(const Tensor& x,
                 const Scalar& value,
                 DataType dtype,
                 const Place& place OPKIT_OUT) {
  return Filled(empty_like(x, dtype, place), value);
}

#define OPKIT_CONSTANT(name, value)                                          \
  Tensor name(                                                               \
      const IntArray& shape, DataType dtype, const Place& place OPKIT_OUT) { \
    return full(shape, value, dtype, place);                                 \
  }                                                                          \
  Tensor name##_like(                                                        \
      const Tensor& x, DataType dtype, const Place& place OPKIT_OUT) {       \
    return full_like(x, value, dtype, place);                                \
  }

OPKIT_CONSTANT(zeros, 0)
OPKIT_CONSTANT(ones, 1)

Tensor copy_to(const Tensor& x, const Place& place, bool blocking OPKIT_OUT) {
  return x.copy_to(place, blocking);
}

const phi::DeviceContext* DeviceContextPool::Get(const Place& place) {
  return &ContextAt(place);
}

phi::DeviceContext* DeviceContextPool::GetMutable(const Place& place) {
  return const_cast<phi::DeviceContext*>(Get(place));
}

}  // namespace experimental

phi::Allocator* GetAllocator(const Place& place) {
  return const_cast<phi::Allocator*>(&ContextAt(place).GetAllocator());
}

Tensor Tensor::copy_to(const Place& place, bool blocking) const {
  Tensor copy;
  copy.copy_(*this, place, blocking);
  return copy;
}

void Tensor::copy_(const Tensor& source, const Place& place, bool) {
  const phi::DenseTensor from = *DenseOf(source);
  if (!defined()) set_impl(std::make_shared<phi::DenseTensor>());
  void* to =
      Allocate(&DenseOf(*this)->Resize(from.dims()), from.dtype(), place);
  if (from.numel() > 0 && to != from.data()) {
    opkit_device()->Copy(to, from.data(), opkit::BytesOf(from));
  }
}

template <typename T>
T* Tensor::mutable_data(const Place& place) {
  const DataType dtype = phi::CppTypeToDataType<T>::Type();
  return static_cast<T*>(Allocate(DenseOf(*this), dtype, place));
}

template <typename T>
T* Tensor::mutable_data() {
  return mutable_data<T>(place());
}

#define OPKIT_MUTABLE_DATA(T)            \
  template T* Tensor::mutable_data<T>(); \
  template T* Tensor::mutable_data<T>(const Place&)

OPKIT_MUTABLE_DATA(bool);
OPKIT_MUTABLE_DATA(int8_t);
OPKIT_MUTABLE_DATA(uint8_t);
OPKIT_MUTABLE_DATA(int16_t);
OPKIT_MUTABLE_DATA(int32_t);
OPKIT_MUTABLE_DATA(int64_t);
OPKIT_MUTABLE_DATA(float);
OPKIT_MUTABLE_DATA(double);
OPKIT_MUTABLE_DATA(float16);
OPKIT_MUTABLE_DATA(complex64);
OPKIT_MUTABLE_DATA(complex128);

}  // namespace paddle

phi::DeviceContext* phi::DeviceContextPool::Get(const Place& place) {
  return const_cast<DeviceContext*>(&opkit::custom::ContextAt(place));
}
