// DenseTensor, where libphi_core is not at hand. Tensors are always contiguous.
#include "paddle/phi/core/dense_tensor.h"

#include "../element_types.h"
#include "../type_info.h"
#include "paddle/phi/common/int_array.h"

namespace phi {

DenseTensorMeta::DenseTensorMeta() = default;
DenseTensorMeta::DenseTensorMeta(const DenseTensorMeta&) = default;
DenseTensorMeta& DenseTensorMeta::operator=(const DenseTensorMeta&) = default;
DenseTensorMeta& DenseTensorMeta::operator=(DenseTensorMeta&&) = default;

DenseTensorMeta::DenseTensorMeta(DataType dtype, const DDim& dims)
    : DenseTensorMeta(dtype, dims, DataLayout::NCHW) {}

DenseTensorMeta::DenseTensorMeta(DataType dtype,
                                 const DDim& dims,
                                 DataLayout layout,
                                 size_t offset)
    : dims(dims),
      dtype(dtype),
      layout(layout),
      offset(offset),
      strides(calc_strides(dims)) {}

DDim DenseTensorMeta::calc_strides(const DDim& dims) {
  return dims.size() > 0 ? common::stride(dims) : dims;
}

bool DenseTensorMeta::is_contiguous() const { return true; }

bool DenseTensorMeta::valid() const noexcept {
  return dtype != DataType::UNDEFINED && common::product(dims) >= 0;
}

DenseTensor::DenseTensor() { meta_.dtype = DataType::FLOAT32; }
DenseTensor::DenseTensor(DataType dtype) { meta_.dtype = dtype; }
DenseTensor::DenseTensor(const DenseTensor& other) { *this = other; }
DenseTensor::~DenseTensor() = default;

DenseTensor::DenseTensor(const std::shared_ptr<Allocation>& holder,
                         const DenseTensorMeta& meta)
    : meta_(meta), holder_(holder) {}

DenseTensor& DenseTensor::operator=(const DenseTensor& other) {
  return ShareDataWith(other);
}

DenseTensor& DenseTensor::operator=(DenseTensor&& other) noexcept {
  return ShareDataWith(other);
}

DenseTensor& DenseTensor::ShareDataWith(const DenseTensor& other) {
  meta_ = other.meta_;
  holder_ = other.holder_;
  return *this;
}

void DenseTensor::ShareBufferWith(const DenseTensor& other, bool only_buffer) {
  holder_ = other.holder_;
  if (only_buffer) return;
  meta_.offset = other.meta_.offset;
  meta_.dtype = other.meta_.dtype;
}

bool DenseTensor::IsSharedWith(const DenseTensor& other) const {
  return IsSharedBufferWith(other);
}

int64_t DenseTensor::numel() const { return common::product(meta_.dims); }
DataType DenseTensor::type() const { return meta_.dtype; }
void DenseTensor::set_type(DataType dtype) { meta_.dtype = dtype; }
void DenseTensor::set_layout(const DataLayout layout) { meta_.layout = layout; }
void DenseTensor::set_meta(const DenseTensorMeta& meta) { meta_ = meta; }
void DenseTensor::set_meta(DenseTensorMeta&& meta) { meta_ = meta; }

size_t DenseTensor::memory_size() const {
  return holder_ ? holder_->size() - meta_.offset : 0;
}

DenseTensor& DenseTensor::Resize(const DDim& dims) {
  meta_.dims = dims;
  meta_.strides = DenseTensorMeta::calc_strides(dims);
  return *this;
}

DenseTensor DenseTensor::Slice(int64_t begin, int64_t end) const {
  PADDLE_ENFORCE_EQ(0 <= begin && begin < end && end <= dims(0),
                    true,
                    common::errors::OutOfRange(
                        "Rows %d to %d are not in [%s].", begin, end, dims()));
  DenseTensor rows(*this);
  rows.meta_.offset += begin * (numel() / dims(0)) * SizeOf(dtype());
  rows.meta_.dims[0] = end - begin;
  return rows;
}

void* DenseTensor::AllocateFrom(Allocator* allocator,
                                DataType dtype,
                                size_t requested_size,
                                bool) {
  meta_.dtype = dtype;
  PADDLE_ENFORCE_EQ(valid(),
                    true,
                    common::errors::PreconditionNotMet(
                        "A tensor of the shape [%s] cannot be allocated. Set "
                        "its dims and dtype first.",
                        dims()));
  const size_t size = std::max<size_t>(requested_size, numel() * SizeOf(dtype));
  if (!holder_ || memory_size() < size) {
    meta_.offset = 0;
    holder_ = allocator->Allocate(size);
  }
  return data();
}

const Place& DenseTensor::place() const {
  data();
  return holder_->place();
}

const void* DenseTensor::data() const {
  PADDLE_ENFORCE_NOT_NULL(
      holder_, common::errors::PreconditionNotMet("Tensor holds no memory."));
  return static_cast<const char*>(holder_->ptr()) + meta_.offset;
}

void* DenseTensor::data() {
  return const_cast<void*>(std::as_const(*this).data());
}

template <typename T>
const T* DenseTensor::data() const {
  PADDLE_ENFORCE_EQ(
      dtype(),
      CppTypeToDataType<T>::Type(),
      common::errors::InvalidArgument("A tensor of %s is read as %s.",
                                      dtype(),
                                      CppTypeToDataType<T>::Type()));
  return static_cast<const T*>(data());
}

template <typename T>
T* DenseTensor::data() {
  return const_cast<T*>(std::as_const(*this).template data<T>());
}

#define OPKIT_INSTANTIATE(T)                      \
  template const T* DenseTensor::data<T>() const; \
  template T* DenseTensor::data<T>();
OPKIT_FOR_ELEMENTS(OPKIT_INSTANTIATE)
#undef OPKIT_INSTANTIATE

template class TypeInfoTraits<TensorBase, DenseTensor>;
template const TypeInfo<TensorBase> TypeInfo<TensorBase>::kUnknownType;
template const TypeInfo<StorageProperties>
    TypeInfo<StorageProperties>::kUnknownType;

}  // namespace phi

template <>
phi::IntArray::IntArrayBase(const common::DDim& dims)
    : array_(common::vectorize(dims)) {}
