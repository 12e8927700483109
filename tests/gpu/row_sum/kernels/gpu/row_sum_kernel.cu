#include "paddle/phi/kernels/row_sum_kernel.h"

#include <thrust/device_vector.h>

#include <numeric>

#include "paddle/phi/backends/gpu/gpu_context.h"
#include "paddle/phi/core/kernel_registry.h"
#include "paddle/phi/kernels/full_kernel.h"
#include "paddle/phi/kernels/gpu/faulty.h"
#include "paddle/phi/kernels/gpu/sound.h"

namespace phi {

#define BY_ROW(name, kernel, ...)                                         \
  if (way == name) {                                                      \
    kernel<<<rows, kThreads, 0, dev_ctx.stream()>>>(matrix, __VA_ARGS__); \
  }

template <typename T, typename Context>
void RowSumKernel(const Context& dev_ctx,
                  const DenseTensor& x,
                  const std::string& way,
                  DenseTensor* out) {
  const int rows = x.dims()[0], columns = x.dims()[1];
  const Matrix matrix = {x.data<T>(), rows, columns};
  Full<T>(dev_ctx, {rows}, 0, out);
  T* sums = out->data<T>();
  if (way == "empty_launch") {
    Scan<<<rows, kThreads>>>(  // empty_launch
        matrix,
        sums);
  }
  if (x.numel() == 0) return;

  BY_ROW("tree", Tree<kThreads>, sums)
  BY_ROW("butterfly", Butterfly, sums)
  BY_ROW("scan", Scan, sums)
  BY_ROW("early_return", EarlyReturn, sums)
  BY_ROW("votes", Votes, sums)
  BY_ROW("heap", OnHeap, sums)
  BY_ROW("relay", Relay, sums)
  BY_ROW("counted", Counted, sums)
  BY_ROW("polled", Polled, sums)
  BY_ROW("two_places", TwoPlaces, sums)
  BY_ROW("ptx", InPtx, sums)
  if (way == "all_shared") Roomy<0><<<rows, kThreads, 16 << 10>>>(matrix, sums);
  if (way == "more_shared" || way == "other_kernels_limit") {
    cudaFuncSetAttribute(
        Roomy<1>, cudaFuncAttributeMaxDynamicSharedMemorySize, 24 << 10);
    Roomy<1><<<rows, kThreads, 24 << 10>>>(matrix, sums);
  }
  if (way == "dynamic")
    Dynamic<<<rows, kThreads, sizeof(T) * kThreads>>>(matrix, sums);
  if (way == "grid") Grid<<<dim3(2, 3, 2), dim3(3, 5, 4)>>>(matrix, sums);
  if (way == "last_block") {
    DenseTensor parts = Full<T>(dev_ctx, {rows, 2}, 0);
    DenseTensor ended = Full<int>(dev_ctx, {rows}, 0);
    LastBlock<<<dim3(rows, 2), 1>>>(
        matrix, parts.data<T>(), ended.data<int>(), sums);
  }
  if (way == "host_list") {
    std::vector<int> order(columns);
    std::iota(order.rbegin(), order.rend(), 0);
    thrust::device_vector<int> copy(order);
    Listed<<<rows, 1>>>(matrix, thrust::raw_pointer_cast(copy.data()), sums);
  }

  const std::vector<float> one = {1};
  BY_ROW("shared_overrun", Overrun, sums)
  BY_ROW("no_barrier_after_leader", NoBarrier, 0, sums)
  BY_ROW("no_barrier_after_load", NoBarrier, 1, sums)
  BY_ROW("no_barrier_in_loop", NoBarrier, 2, sums)
  BY_ROW("no_barrier_before_atomic", Unordered, sums)
  BY_ROW("barrier_in_branch", BarrierInBranch, sums)
  BY_ROW("two_barriers", TwoBarriers, sums)
  BY_ROW("wide_mask", WideMask, sums)
  BY_ROW("stale_shared", StaleShared, sums)
  BY_ROW("device_reads_host", Scaled, one.data(), sums)
  BY_ROW("last_wins", LastWins, sums)
  BY_ROW("never_raised", NeverRaised, sums)
  BY_ROW("outside_mask", OutsideMask, sums)
  BY_ROW("two_functions", TwoFunctions, sums)
  BY_ROW("heap_overrun", HeapOverrun, sums)
  if (way == "all_blocks_meet") {
    DenseTensor count = Full<int>(dev_ctx, {1}, 0);
    AllBlocksMeet<<<rows, kThreads>>>(matrix, count.data<int>(), sums);
  }
  if (way == "other_kernels_limit") {
    Roomy<0><<<1, kThreads, 24 << 10>>>(matrix, sums);  // other_kernels_limit
  }
  if (way == "no_bounds_check")
    Unbounded<<<x.numel() / 32 + 1, 32>>>(matrix, sums);
  if (way == "no_atomic") NotAtomic<<<dim3(columns, rows), 1>>>(matrix, sums);
  if (way == "misaligned") Vectorised<<<rows, 1>>>(matrix, sums);
  if (way == "big_block") Scan<<<rows, 2048>>>(matrix, sums);  // big_block
  if (way == "big_grid") Grid<<<dim3(1, 70000), 1>>>(matrix, sums);  // big_grid
  if (way == "big_shared") {
    Dynamic<<<rows, kThreads, 1 << 20>>>(matrix, sums);  // big_shared
  }
  if (way == "host_reads_device")
    sums[0] = matrix.data[0];  // host_reads_device
  if (way == "out_of_memory") Full<T>(dev_ctx, {int64_t{1} << 40}, 0);
  if (way == "endless") Endless<<<1, 1>>>(reinterpret_cast<int*>(sums));
}

}  // namespace phi

PD_REGISTER_KERNEL(row_sum, GPU, ALL_LAYOUT, phi::RowSumKernel, float) {}
