// MetaTensor, and the InferMeta functions that ops most often borrow, where
// libphi_core is not at hand.
#include "paddle/phi/common/int_array.h"
#include "paddle/phi/core/dense_tensor.h"
#include "paddle/phi/core/meta_tensor.h"

namespace phi {

static DenseTensor& Dense(TensorBase* tensor) {
  PADDLE_ENFORCE_NOT_NULL(
      tensor,
      common::errors::InvalidArgument("An absent tensor's meta is used."));
  return *static_cast<DenseTensor*>(tensor);
}

int64_t MetaTensor::numel() const { return Dense(tensor_).numel(); }
DDim MetaTensor::dims() const { return Dense(tensor_).dims(); }
DataType MetaTensor::dtype() const { return Dense(tensor_).dtype(); }
DataLayout MetaTensor::layout() const { return Dense(tensor_).layout(); }
DDim MetaTensor::strides() const { return Dense(tensor_).strides(); }
bool MetaTensor::initialized() const { return tensor_; }
bool MetaTensor::is_dense() const { return tensor_; }
bool MetaTensor::is_selected_rows() const { return false; }
bool MetaTensor::is_dist() const { return false; }
bool MetaTensor::is_tensor_array() const { return false; }
void MetaTensor::set_dims(const DDim& dims) { Dense(tensor_).Resize(dims); }
void MetaTensor::set_dtype(DataType dtype) { Dense(tensor_).set_type(dtype); }
void MetaTensor::set_layout(DataLayout to) { Dense(tensor_).set_layout(to); }
void MetaTensor::set_strides(const DDim& to) { Dense(tensor_).set_strides(to); }
void MetaTensor::share_lod(const MetaTensor&) {}
void MetaTensor::share_dims(const MetaTensor& of) { set_dims(of.dims()); }

void MetaTensor::share_strides(const MetaTensor& of) {
  set_strides(of.strides());
}

void MetaTensor::share_meta(const MetaTensor& of) {
  share_dims(of);
  set_dtype(of.dtype());
  set_layout(of.layout());
}

bool MetaTensor::is_same_tensor(const MetaTensor& other) const {
  return tensor_ && tensor_ == other.tensor_;
}

void UnchangedInferMeta(const MetaTensor& x, MetaTensor* out) {
  out->share_meta(x);
}

void UnchangedMultiInferMeta(const std::vector<const MetaTensor*>& x,
                             std::vector<MetaTensor*> out) {
  for (size_t i = 0; i < out.size(); ++i) {
    if (out[i]) out[i]->share_meta(*x.at(i));
  }
}

void GeneralUnaryGradInferMeta(const MetaTensor& x, MetaTensor* dx) {
  if (x && dx) dx->share_meta(x);
}

void GeneralBinaryGradInferMeta(const MetaTensor& x,
                                const MetaTensor& y,
                                MetaTensor* dx,
                                MetaTensor* dy) {
  GeneralUnaryGradInferMeta(x, dx);
  GeneralUnaryGradInferMeta(y, dy);
}

void GeneralTernaryGradInferMeta(const MetaTensor& x,
                                 const MetaTensor& y,
                                 const MetaTensor& z,
                                 MetaTensor* dx,
                                 MetaTensor* dy,
                                 MetaTensor* dz) {
  GeneralBinaryGradInferMeta(x, y, dx, dy);
  GeneralUnaryGradInferMeta(z, dz);
}

void CreateInferMeta(const IntArray& shape,
                     DataType dtype,
                     MetaTensor* out,
                     MetaConfig) {
  out->set_dims(common::make_ddim(shape.GetData()));
  out->set_dtype(dtype);
}

void CreateLikeInferMeta(const MetaTensor& x, DataType dtype, MetaTensor* out) {
  out->share_meta(x);
  if (dtype != DataType::UNDEFINED) out->set_dtype(dtype);
}

}  // namespace phi
