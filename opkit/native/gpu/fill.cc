// PHI's ways to make a tensor of one value, or of none.
#include "../element_types.h"
#include "gpu_device.h"
#include "paddle/phi/kernels/full_kernel.h"
#include "paddle/phi/kernels/funcs/math_function.h"
#include "platform.h"

namespace phi {

// With copies that double what is filled, so that the runtime needs no kernel.
static void Fill(void* data, size_t size, const void* value, size_t width) {
  using opkit::gpu::Require;
  if (size == 0) return;
  const cudaStream_t stream = opkit::gpu::TheContext().stream();
  const char* bytes = static_cast<const char*>(value);
  if (std::equal(bytes + 1, bytes + width, bytes)) {
    return Require(cudaMemsetAsync(data, *bytes, size, stream));
  }
  Require(cudaMemcpyAsync(data, value, width, cudaMemcpyHostToDevice, stream));
  for (size_t done = width; done < size; done *= 2) {
    Require(cudaMemcpyAsync(static_cast<char*>(data) + done,
                            data,
                            std::min(done, size - done),
                            cudaMemcpyDeviceToDevice,
                            stream));
  }
}

template <typename Context, typename T>
void funcs::SetConstant<Context, T>::operator()(const Context&,
                                                DenseTensor* tensor,
                                                T value) {
  Fill(tensor->data<T>(), tensor->numel() * sizeof(T), &value, sizeof(T));
}

void funcs::set_constant(const DeviceContext&,
                         DenseTensor* tensor,
                         float value) {
#define OPKIT_SET(T)                                              \
  if (tensor->dtype() == CppTypeToDataType<T>::Type()) {          \
    SetConstant<GPUContext, T>()(                                 \
        opkit::gpu::TheContext(), tensor, static_cast<T>(value)); \
  }
  OPKIT_FOR_ELEMENTS(OPKIT_SET)
#undef OPKIT_SET
}

template <typename T, typename Context>
void EmptyLikeKernel(const Context& context,
                     const DenseTensor&,
                     DataType,
                     DenseTensor* out) {
  context.template Alloc<T>(out);
}

template <typename T, typename Context>
void EmptyKernel(const Context& context,
                 const IntArray& shape,
                 DataType,
                 DenseTensor* out) {
  context.template Alloc<T>(&out->Resize(common::make_ddim(shape.GetData())));
}

template <typename T, typename Context>
void FullLikeKernel(const Context& context,
                    const DenseTensor&,
                    const Scalar& value,
                    DataType,
                    DenseTensor* out) {
  context.template Alloc<T>(out);
  funcs::SetConstant<Context, T>()(context, out, value.to<T>());
}

template <typename T, typename Context>
void FullKernel(const Context& context,
                const IntArray& shape,
                const Scalar& value,
                DataType dtype,
                DenseTensor* out) {
  EmptyKernel<T>(context, shape, dtype, out);
  funcs::SetConstant<Context, T>()(context, out, value.to<T>());
}

#define OPKIT_INSTANTIATE(T)                                          \
  template struct funcs::SetConstant<GPUContext, T>;                  \
  template void EmptyKernel<T>(                                       \
      const GPUContext&, const IntArray&, DataType, DenseTensor*);    \
  template void EmptyLikeKernel<T>(                                   \
      const GPUContext&, const DenseTensor&, DataType, DenseTensor*); \
  template void FullKernel<T>(const GPUContext&,                      \
                              const IntArray&,                        \
                              const Scalar&,                          \
                              DataType,                               \
                              DenseTensor*);                          \
  template void FullLikeKernel<T>(const GPUContext&,                  \
                                  const DenseTensor&,                 \
                                  const Scalar&,                      \
                                  DataType,                           \
                                  DenseTensor*);
OPKIT_FOR_ELEMENTS(OPKIT_INSTANTIATE)
#undef OPKIT_INSTANTIATE

}  // namespace phi
