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
  for (int64_t i = 0; i < x.numel(); ++i) {
    const int64_t bucket = index.data<int64_t>()[i];
    PADDLE_ENFORCE_EQ(
        0 <= bucket && bucket < buckets,
        true,
        common::errors::OutOfRange(
            "An index of bucket_sum must be in [0, %d), but received %d.",
            buckets,
            bucket));
    sums[bucket] += x.data<T>()[i];
  }
}

}  // namespace phi

PD_REGISTER_KERNEL(
    bucket_sum, CPU, ALL_LAYOUT, phi::BucketSumKernel, float, double) {}
