#include "paddle/phi/kernels/triu_indices_kernel.h"

#include "paddle/phi/backends/gpu/gpu_context.h"
#include "paddle/phi/backends/gpu/gpu_launch_config.h"
#include "paddle/phi/core/kernel_registry.h"
#include "paddle/phi/core/tensor_utils.h"

namespace phi {

// Threads along y take rows, and those along x the columns of a row.
template <typename T>
__global__ void ListUpperTriangle(
    const int64_t* row_starts, int row, int col, T* rows, T* columns) {
  const int64_t first_row =
      static_cast<int64_t>(blockIdx.y) * blockDim.y + threadIdx.y;
  const int64_t row_step = static_cast<int64_t>(gridDim.y) * blockDim.y;
  for (int64_t i = first_row; i < row; i += row_step) {
    const int64_t length = row_starts[i + 1] - row_starts[i];
    CUDA_KERNEL_LOOP_TYPE(j, length, int64_t) {
      rows[row_starts[i] + j] = static_cast<T>(i);
      columns[row_starts[i] + j] = static_cast<T>(col - length + j);
    }
  }
}

template <typename T, typename Context>
void TriuIndicesKernel(const Context& dev_ctx,
                       int row,
                       int col,
                       int offset,
                       DataType dtype,
                       DenseTensor* out) {
  T* rows = dev_ctx.template Alloc<T>(out);
  if (out->numel() == 0) return;
  std::vector<int64_t> starts = {0};
  for (int64_t i = 0; i < row; ++i) {
    starts.push_back(starts.back() +
                     std::clamp<int64_t>(col - i - offset, 0, col));
  }
  // A kernel cannot read the vector itself, which is in the host's memory.
  DenseTensor row_starts;
  TensorFromVector(starts, dev_ctx, &row_starts);
  auto config = backends::gpu::GetGpuLaunchConfig2D(dev_ctx, col, row);
  ListUpperTriangle<T>
      <<<config.block_per_grid, config.thread_per_block, 0, dev_ctx.stream()>>>(
          row_starts.data<int64_t>(), row, col, rows, rows + out->dims()[1]);
}

}  // namespace phi

PD_REGISTER_KERNEL(
    triu_indices, GPU, ALL_LAYOUT, phi::TriuIndicesKernel, int, int64_t) {}
