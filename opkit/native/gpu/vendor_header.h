// All that Paddle's core headers need of NVIDIA's libraries, whose own headers
// come to 1.5 GB of packages. The build copies this under each of their names.
#ifndef OPKIT_VENDOR_HEADER
#define OPKIT_VENDOR_HEADER

#include <cuda.h>
#include <cuda_runtime.h>

// The device half of cuRAND is in headers alone, and works where it is there.
#if defined(__CUDART_API_VERSION) && __has_include(<curand_uniform.h>)
#include_next <curand.h>
#else
enum curandStatus_t { CURAND_STATUS_SUCCESS };
#endif

enum cublasStatus_t { CUBLAS_STATUS_SUCCESS };
enum cufftResult_t { CUFFT_SUCCESS };
enum cusolverStatus_t { CUSOLVER_STATUS_SUCCESS };
enum cusparseStatus_t { CUSPARSE_STATUS_SUCCESS };
enum cudnnStatus_t { CUDNN_STATUS_SUCCESS };
enum cudnnActivationMode_t {};
enum cudnnDataType_t {};
enum cudnnPoolingMode_t {};
enum cudnnTensorFormat_t {};

namespace phi::dynload {
inline const char* cudnnGetErrorString(cudnnStatus_t) { return "cuDNN failed"; }
}  // namespace phi::dynload

#endif  // OPKIT_VENDOR_HEADER
