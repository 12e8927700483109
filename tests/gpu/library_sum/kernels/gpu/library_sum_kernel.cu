#include "paddle/phi/kernels/library_sum_kernel.h"

#include <curand_kernel.h>
#include <thrust/device_vector.h>
#include <thrust/execution_policy.h>
#include <thrust/host_vector.h>
#include <thrust/iterator/discard_iterator.h>
#include <thrust/sequence.h>
#include <thrust/sort.h>

#include "paddle/common/flags.h"
#include "paddle/phi/core/kernel_registry.h"
#include "paddle/phi/core/tensor_utils.h"
#include "paddle/phi/kernels/cast_kernel.h"
#include "paddle/phi/kernels/elementwise_multiply_kernel.h"
#include "paddle/phi/kernels/full_kernel.h"
#include "paddle/phi/kernels/funcs/blas/blas.h"
#include "paddle/phi/kernels/funcs/eigen/common.h"
#include "paddle/phi/kernels/funcs/eigen/eigen_function.h"
#include "paddle/phi/kernels/funcs/reduce_function.h"
#include "paddle/phi/kernels/gpu/by_cub.h"
#include "paddle/phi/kernels/matmul_kernel.h"
#include "paddle/phi/kernels/reduce_sum_kernel.h"
#include "paddle/phi/kernels/top_k_kernel.h"
#include "paddle/phi/kernels/transpose_kernel.h"

COMMON_DECLARE_bool(cudnn_deterministic);

namespace phi {

struct RowOf {
  __host__ __device__ int operator()(int index) const {
    return index / columns;
  }
  int columns;
};

void ByThrust(const GPUContext& dev_ctx,
              Rows x,
              const std::string& way,
              float* sums) {
  const auto policy = thrust::cuda::par.on(dev_ctx.stream());
  const int count = x(x.count);
  if (way == "thrust") {
    const auto first = thrust::device_pointer_cast(x.data);
    thrust::device_vector<float> items(first, first + count), totals(x.count);
    for (int row = 0; row < x.count; ++row) {
      const auto begin = items.begin() + x(row);
      thrust::sort(begin, begin + x.columns);
      totals[row] = thrust::reduce(policy, begin, begin + x.columns);
    }
    const thrust::host_vector<float> on_host = totals;
    thrust::copy(
        on_host.begin(), on_host.end(), thrust::device_pointer_cast(sums));
  }
  if (way == "thrust_keys") {
    thrust::device_vector<int> rows(count);
    thrust::sequence(policy, rows.begin(), rows.end());
    thrust::transform(
        policy, rows.begin(), rows.end(), rows.begin(), RowOf{x.columns});
    thrust::reduce_by_key(policy,
                          rows.begin(),
                          rows.end(),
                          x.data,
                          thrust::make_discard_iterator(),
                          sums);
  }
  if (way == "thrust_overrun") {
    thrust::fill(policy, sums, sums + x.count + 1, 0.0f);  // thrust_overrun
  }
  if (way == "no_policy") {
    thrust::fill(sums, sums + x.count, 0.0f);  // no_policy
  }
  if (way == "policy_on_stack") {
    const float items[] = {1, 2};
    thrust::reduce(policy, items, items + 2);  // policy_on_stack
  }
  if (way == "policy_on_host") {
    const std::vector<float> items(x.count);
    const float* first = items.data();
    thrust::reduce(policy, first, first + x.count);  // policy_on_host
  }
}

void ByEigen(const GPUContext& dev_ctx,
             const DenseTensor& x,
             const std::string& way,
             DenseTensor* out) {
  auto& device = *dev_ctx.eigen_device();
  auto sums = EigenVector<float>::Flatten(*out);
  const Eigen::array<int, 1> axis = {1};
  if (way == "eigen")
    sums.device(device) = EigenMatrix<float>::From(x).sum(axis);
  if (way == "eigen_functor") {
    sums.device(device) = -EigenMatrix<float>::From(x).sum(axis);
    const DenseTensor& negated = *out;
    funcs::EigenScale<Eigen::GpuDevice, float>::Eval(
        device, sums, EigenVector<float>::Flatten(negated), -1, 0, true);
  }
  if (way == "eigen_overrun") {
    auto longer = EigenVector<float>::From(*out, {out->numel() + 1});
    longer.device(device) = longer.constant(0);  // eigen_overrun
  }
}

void ByBlas(const GPUContext& dev_ctx,
            Rows x,
            const std::string& way,
            float* sums) {
  const auto blas = funcs::GetBlas<GPUContext, float>(dev_ctx);
  const DenseTensor all_ones = Full<float>(dev_ctx, {x.columns}, 1);
  const float* ones = all_ones.data<float>();
  if (way == "gemv" || way == "solve") {
    blas.GEMV(false, x.count, x.columns, 1.0f, x.data, ones, 0.0f, sums);
  }
  if (way == "gemv_turned") {
    blas.GEMV(true,  // gemv_turned
              x.count,
              x.columns,
              1.0f,
              x.data,
              ones,
              0.0f,
              sums);
  }
  if (way != "solve") return;
  // By columns this is a = [[1, 2], [4, 3]], and a [-0.6, 0.8] = [1, 0].
  thrust::device_vector<float> items = std::vector<float>{1, 4, 2, 3, 1, 0};
  float* a = thrust::raw_pointer_cast(items.data());
  thrust::device_vector<float*> pointers = std::vector<float*>{a, a + 4};
  thrust::device_vector<int> numbers(3);
  float** matrices = thrust::raw_pointer_cast(pointers.data());
  int* pivots = thrust::raw_pointer_cast(numbers.data());
  int status;
  blas.BatchedGETRF(2, matrices, pivots, pivots + 2, 1);
  blas.BatchedGETRS(CblasNoTrans,
                    2,
                    1,
                    const_cast<const float**>(matrices),
                    2,
                    pivots,
                    matrices + 1,
                    2,
                    &status,
                    1);
  blas.SCAL(x.count, (items[5] - items[4]) / 1.4f, sums);
}

void ByKernels(const GPUContext& dev_ctx,
               const DenseTensor& x,
               const std::string& way,
               DenseTensor* out) {
  const int64_t rows = x.dims()[0], columns = x.dims()[1];
  if (way == "reduce_kernel") {
    funcs::ReduceKernel<float,
                        float,
                        kps::AddFunctor,
                        kps::IdentityFunctor<float>>(
        dev_ctx, x, out, kps::IdentityFunctor<float>(), {1});
  }
  if (way == "other_kernels" && !FLAGS_cudnn_deterministic) {
    DenseTensor sorted, places;
    TopkKernel<float>(dev_ctx,
                      x,
                      columns,
                      1,
                      true,
                      true,
                      &sorted.Resize(x.dims()),
                      &places.Resize(x.dims()));
    DenseTensor turned = Cast<float>(
        dev_ctx, Transpose<float>(dev_ctx, sorted, {1, 0}), DataType::FLOAT64);
    MultiplyKernel<double>(
        dev_ctx, turned, Full<double>(dev_ctx, {rows}, 1), &turned);
    SumKernel<double>(dev_ctx, turned, {0}, DataType::FLOAT32, false, out);
  }
  if (way == "other_shape") {
    // A reduction on the GPU takes an output of any shape that has its size.
    DenseTensor column = *out;
    SumKernel<float>(
        dev_ctx, x, {1}, x.dtype(), false, &column.Resize({rows, 1}));
  }
  if (way == "half_kernel") {
    // The CPU wheel has no matmul for this type.
    const DenseTensor half = Full<dtype::float16>(dev_ctx, {1, 2}, 0.5);
    const DenseTensor product =
        Matmul<dtype::float16>(dev_ctx, half, half, false, true);
    const DenseTensor factor =
        Cast<dtype::float16>(dev_ctx, product, DataType::FLOAT32);
    const DenseTensor twos = Full<float>(dev_ctx, {columns}, 2);
    MatmulKernel<float>(
        dev_ctx, Multiply<float>(dev_ctx, x, factor), twos, false, false, out);
  }
  if (way == "host_tensor") {
    DenseTensor on_host;
    Copy(dev_ctx, x, CPUPlace(), true, &on_host);
    SumKernel<float>(  // host_tensor
        dev_ctx,
        on_host,
        {1},
        x.dtype(),
        false,
        out);
  }
}

// The sum is spoilt unless the generator gives Random123's known answer for a
// key and a counter of zeros, and goes on from an offset as if it had drawn.
__global__ void Drawn(Rows x, uint64_t seed, uint64_t offset, float* sums) {
  curandStatePhilox4_32_10_t state, ahead;
  curand_init(0, 0, 0, &state);
  const uint4 known = curand4(&state);
  bool is_right = known.x == 0x6627E8D5 && known.w == 0x9B00DBD8;
  curand_init(seed, threadIdx.x, offset, &state);
  curand_init(seed, threadIdx.x, offset + 5, &ahead);
  curand_uniform4(&state);
  curand(&state);
  const float uniform = curand_uniform(&state);
  is_right &= uniform == curand_uniform(&ahead) && 0 < uniform && uniform <= 1;
  atomicAdd(&sums[blockIdx.x], is_right ? x.Share() : NAN);
}

template <typename T, typename Context>
void LibrarySumKernel(const Context& dev_ctx,
                      const DenseTensor& x,
                      const std::string& way,
                      DenseTensor* out) {
  const int count = x.dims()[0], columns = x.dims()[1];
  const Rows rows = {x.data<T>(), count, columns};
  Full<T>(dev_ctx, {count}, 0, out);
  T* sums = out->data<T>();
  if (x.numel() == 0) return;

  if (way == "block_reduce")
    ReduceTwice<<<count, kThreads>>>(rows, true, 0, sums);
  if (way == "reused") ReduceTwice<<<count, kThreads>>>(rows, false, 0, sums);
  if (way == "not_thread_0")
    ReduceTwice<<<count, kThreads>>>(rows, true, 1, sums);
  if (way == "block_scan") ScanBlock<<<count, kThreads>>>(rows, sums);
  if (way == "block_sort") SortBlock<<<count, kThreads>>>(rows, sums);
  if (way == "warp_reduce") ReduceWarps<<<count, kThreads>>>(rows, sums);
  if (way == "device_reduce") ReduceSegments(dev_ctx, rows, sums);
  if (way == "too_many_segments")
    ReduceSegments(dev_ctx, {rows.data, count + 1, columns}, sums);
  if (way == "result_on_stack") {
    float total;
    ReduceSegments(dev_ctx, {rows.data, 1, columns}, &total);
  }
  if (way == "device_scan") ScanRows(dev_ctx, rows, sums);
  if (way == "device_sort") SortRows(dev_ctx, rows, sums);
  if (way == "philox") {
    const auto [seed, offset] = dev_ctx.GetGenerator()->IncrementOffset(8);
    Drawn<<<count, kThreads>>>(rows, seed, offset, sums);
  }
  ByThrust(dev_ctx, rows, way, sums);
  ByEigen(dev_ctx, x, way, out);
  ByBlas(dev_ctx, rows, way, sums);
  ByKernels(dev_ctx, x, way, out);
}

}  // namespace phi

PD_REGISTER_KERNEL(library_sum, GPU, ALL_LAYOUT, phi::LibrarySumKernel, float) {
}
