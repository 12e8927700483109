#include "paddle/phi/kernels/bucket_sum_kernel.h"

#include "paddle/phi/backends/cpu/cpu_context.h"
#include "paddle/phi/core/kernel_registry.h"

namespace phi {

template <typename T, typename Context>
void BucketSumKernel(const Context& dev_ctx,
                     const DenseTensor& x,
                     const DenseTensor& index,
                     int buckets,
                     DenseTensor* out) {
  T* sums = dev_ctx.template Alloc<T>(out);
  for (int bucket = 0; bucket < buckets; ++bucket) sums[bucket] = 0;
  const T* x_data = x.data<T>();
  const int64_t* chosen = index.data<int64_t>();
  for (int64_t i = 0; i < x.numel(); ++i) {
    const int64_t bucket = chosen[i];
    PADDLE_ENFORCE_EQ(
        0 <= bucket && bucket < buckets,
        true,
        common::errors::OutOfRange(
            "An index of bucket_sum must be in [0, %d), but received %d.",
            buckets,
            bucket));
    sums[bucket] += x_data[i];
  }
}

}  // namespace phi

PD_REGISTER_KERNEL(
    bucket_sum, CPU, ALL_LAYOUT, phi::BucketSumKernel, float, double) {}
