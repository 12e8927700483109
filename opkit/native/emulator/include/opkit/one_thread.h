// All that thrust's OpenMP system needs of omp.h, on one thread.
#pragma once

namespace thrust::system::omp::detail {

inline int omp_get_num_procs() { return 1; }
inline int omp_get_num_threads() { return 1; }
inline int omp_get_thread_num() { return 0; }

}  // namespace thrust::system::omp::detail
