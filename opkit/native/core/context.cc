// Places, contexts and random numbers, where libphi_core is not at hand.
#include "../element_types.h"
#include "../type_info.h"
#include "paddle/phi/backends/cpu/cpu_context.h"
#include "paddle/phi/core/dense_tensor.h"

namespace phi {

CustomRegisteredDeviceMap& CustomRegisteredDeviceMap::Instance() {
  static CustomRegisteredDeviceMap instance;
  return instance;
}

size_t CustomRegisteredDeviceMap::GetOrRegisterGlobalDeviceTypeId(
    const std::string&) {
  return 0;
}

Place::Place(AllocationType type, const std::string&) : Place(type, 0) {}

uint32_t Place::Hash::operator()(const Place& place) const {
  return static_cast<uint32_t>(place.GetType()) << 8 | place.GetDeviceId();
}

std::string Place::DebugString() const {
  return GetType() == AllocationType::GPU ? "Place(gpu:0)" : "Place(cpu)";
}

std::ostream& operator<<(std::ostream& out, const Place& place) {
  return out << place.DebugString();
}

Generator::Generator() : states_(1) {}
uint64_t Generator::GetCurrentSeed() { return states_[0].seed; }
void Generator::SetCurrentSeed(uint64_t seed) { states_[0].reset(seed); }
uint64_t Generator::Random64() { return (*GetCPUEngine())(); }

std::shared_ptr<std::mt19937_64> Generator::GetCPUEngine() {
  return states_[0].cpu_engine;
}

const std::shared_ptr<Generator>& DefaultCPUGenerator() {
  static const auto generator = std::make_shared<Generator>();
  return generator;
}

struct DeviceContext::Impl {
  const Allocator* allocator;
  const Allocator* host_allocator;
  Generator* generator;
};

DeviceContext::DeviceContext() : impl_(new Impl()) {}
DeviceContext::~DeviceContext() = default;

// The kit's allocators see to empty tensors themselves, and it has one
// generator.
void DeviceContext::SetAllocator(const Allocator* a) { impl_->allocator = a; }
void DeviceContext::SetHostAllocator(const Allocator* a) {
  impl_->host_allocator = a;
}
void DeviceContext::SetZeroAllocator(const Allocator*) {}
void DeviceContext::SetHostZeroAllocator(const Allocator*) {}
void DeviceContext::SetGenerator(Generator* g) { impl_->generator = g; }
void DeviceContext::SetHostGenerator(Generator*) {}
Generator* DeviceContext::GetGenerator() const { return impl_->generator; }
Generator* DeviceContext::GetHostGenerator() const { return impl_->generator; }

const Allocator& DeviceContext::GetAllocator() const {
  return *impl_->allocator;
}

const Allocator& DeviceContext::GetHostAllocator() const {
  return *impl_->host_allocator;
}

static void* AllocateOn(const Place& place,
                        const Allocator& allocator,
                        TensorBase* tensor,
                        DataType dtype,
                        size_t size) {
  PADDLE_ENFORCE_NOT_NULL(
      tensor,
      common::errors::InvalidArgument("The tensor to allocate is null."));
  if (tensor->has_allocation() && tensor->place() != place) {
    static_cast<DenseTensor*>(tensor)->clear();
  }
  return tensor->AllocateFrom(
      const_cast<Allocator*>(&allocator),
      dtype == DataType::UNDEFINED ? tensor->dtype() : dtype,
      size);
}

void* DeviceContext::Alloc(
    TensorBase* tensor, DataType dtype, size_t size, bool, bool) const {
  return AllocateOn(GetPlace(), GetAllocator(), tensor, dtype, size);
}

void* DeviceContext::HostAlloc(TensorBase* tensor,
                               DataType dtype,
                               size_t size,
                               bool) const {
  return AllocateOn(CPUPlace(), GetHostAllocator(), tensor, dtype, size);
}

template <typename T>
T* DeviceContext::Alloc(TensorBase* tensor, size_t size, bool) const {
  return static_cast<T*>(Alloc(tensor, CppTypeToDataType<T>::Type(), size));
}

template <typename T>
T* DeviceContext::HostAlloc(TensorBase* tensor, size_t size) const {
  return static_cast<T*>(HostAlloc(tensor, CppTypeToDataType<T>::Type(), size));
}

#define OPKIT_INSTANTIATE(T)                                            \
  template T* DeviceContext::Alloc<T>(TensorBase*, size_t, bool) const; \
  template T* DeviceContext::HostAlloc<T>(TensorBase*, size_t) const;
OPKIT_FOR_ELEMENTS(OPKIT_INSTANTIATE)
#undef OPKIT_INSTANTIATE

struct CPUContext::Impl {
  CPUPlace place;
};

CPUContext::CPUContext() : impl_(new Impl()) {}
CPUContext::~CPUContext() = default;
const Place& CPUContext::GetPlace() const { return impl_->place; }

template class TypeInfoTraits<DeviceContext, CPUContext>;
template const TypeInfo<DeviceContext> TypeInfo<DeviceContext>::kUnknownType;

}  // namespace phi
