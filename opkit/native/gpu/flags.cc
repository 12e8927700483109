// The flags that only a GPU build of Paddle defines, at its defaults.
#include <cstdint>

namespace paddle_flags {

bool FLAGS_batch_norm_use_miopen = false;
bool FLAGS_cudnn_batchnorm_spatial_persistent = false;
bool FLAGS_cudnn_deterministic = false;
bool FLAGS_cudnn_exhaustive_search = false;
bool FLAGS_enable_cublas_tensor_op_math = false;
bool FLAGS_gemm_use_half_precision_compute_type = false;
bool FLAGS_use_fast_math = false;
int64_t FLAGS_cublaslt_exhaustive_search_times = 0;
int64_t FLAGS_embedding_deterministic = 0;

}  // namespace paddle_flags
