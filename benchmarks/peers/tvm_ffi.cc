// softclip's forward pass for tvm_ffi.cpp.load_inline.
#include <cmath>

template <typename T>
void Clip(tvm::ffi::TensorView x, tvm::ffi::TensorView out, float limit) {
  const T* in = static_cast<const T*>(x.data_ptr());
  T* y = static_cast<T*>(out.data_ptr());
  for (int64_t i = 0; i < x.numel(); ++i) {
    y[i] = std::tanh(in[i] / limit) * limit;
  }
}

void softclip(tvm::ffi::TensorView x, tvm::ffi::TensorView out, double limit) {
  (x.dtype().bits == 32 ? Clip<float> : Clip<double>)(x, out, limit);
}
