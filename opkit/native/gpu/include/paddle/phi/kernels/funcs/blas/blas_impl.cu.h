// funcs::Blas on the device, in place of the wheel's, which calls cuBLAS. Each
// function works on copies on the host. What it reads and writes has to lie in
// device memory, and so do its arrays of pointers wherever cuBLAS wants that.
#pragma once

#include <thrust/device_vector.h>  // Kernels count on the wheel's to bring it.

#include "opkit/host_matrix.h"
#include "paddle/phi/backends/gpu/gpu_context.h"

#define OPKIT_BLAS(...)  \
  template <>            \
  template <__VA_ARGS__> \
  void Blas<GPUContext>::

namespace phi::funcs {

OPKIT_BLAS(typename T)
GEMM(bool transA,
     bool transB,
     int M,
     int N,
     int K,
     T alpha,
     const T* A,
     int lda,
     const T* B,
     int ldb,
     T beta,
     T* C,
     int ldc)
const {
  using namespace opkit::gpu;
  HostMatrix<T> a(A, transA ? K : M, transA ? M : K, lda);
  HostMatrix<T> b(B, transB ? N : K, transB ? K : N, ldb);
  HostMatrix<T> c(C, M, N, ldc);
  opkit::gpu::Multiply(transA ? CblasTrans : CblasNoTrans,
                       transB ? CblasTrans : CblasNoTrans,
                       Widening<T>::Widen(alpha),
                       a,
                       b,
                       Widening<T>::Widen(beta),
                       c);
  c.CopyBack();
}

OPKIT_BLAS(typename T, typename U)
GEMM(CBLAS_TRANSPOSE transA,
     CBLAS_TRANSPOSE transB,
     int64_t M,
     int64_t N,
     int64_t K,
     U alpha,
     const T* A,
     const T* B,
     U beta,
     T* C)
const {
  using namespace opkit::gpu;
  using Wide = typename Widening<T>::Wide;
  // Paddle takes a conjugate transpose for a plain one.
  const bool is_a_turned = transA != CblasNoTrans,
             is_b_turned = transB != CblasNoTrans;
  HostMatrix<T> a(
      A, is_a_turned ? K : M, is_a_turned ? M : K, is_a_turned ? M : K);
  HostMatrix<T> b(
      B, is_b_turned ? N : K, is_b_turned ? K : N, is_b_turned ? K : N);
  HostMatrix<T> c(C, M, N, N);
  opkit::gpu::Multiply(is_a_turned ? CblasTrans : CblasNoTrans,
                       is_b_turned ? CblasTrans : CblasNoTrans,
                       Wide(Widening<U>::Widen(alpha)),
                       a,
                       b,
                       Wide(Widening<U>::Widen(beta)),
                       c);
  c.CopyBack();
}

OPKIT_BLAS(typename T)
GEMM(CBLAS_TRANSPOSE transA,
     CBLAS_TRANSPOSE transB,
     int64_t M,
     int64_t N,
     int64_t K,
     T alpha,
     const T* A,
     const T* B,
     T beta,
     T* C)
const { GEMM<T, T>(transA, transB, M, N, K, alpha, A, B, beta, C); }

OPKIT_BLAS(typename T)
GEMV(bool trans_a, int M, int N, T alpha, const T* A, const T* B, T beta, T* C)
const {
  GEMM<T>(trans_a,
          false,
          trans_a ? N : M,
          1,
          trans_a ? M : N,
          alpha,
          A,
          N,
          B,
          1,
          beta,
          C,
          1);
}

OPKIT_BLAS(typename T, typename U)
BatchedGEMM(CBLAS_TRANSPOSE transA,
            CBLAS_TRANSPOSE transB,
            int64_t M,
            int64_t N,
            int64_t K,
            U alpha,
            const T* A,
            const T* B,
            U beta,
            T* C,
            int64_t batchCount,
            int64_t strideA,
            int64_t strideB) const {
  for (int64_t i = 0; i < batchCount; ++i) {
    GEMM<T, U>(transA,
               transB,
               M,
               N,
               K,
               alpha,
               A + i * strideA,
               B + i * strideB,
               beta,
               C + i * M * N);
  }
}

OPKIT_BLAS(typename T)
BatchedGEMM(CBLAS_TRANSPOSE transA,
            CBLAS_TRANSPOSE transB,
            int64_t M,
            int64_t N,
            int64_t K,
            T alpha,
            const T* A,
            const T* B,
            T beta,
            T* C,
            int64_t batchCount,
            int64_t strideA,
            int64_t strideB) const {
  BatchedGEMM<T, T>(transA,
                    transB,
                    M,
                    N,
                    K,
                    alpha,
                    A,
                    B,
                    beta,
                    C,
                    batchCount,
                    strideA,
                    strideB);
}

// These arrays of pointers are the host's.
OPKIT_BLAS(typename T)
BatchedGEMM(CBLAS_TRANSPOSE transA,
            CBLAS_TRANSPOSE transB,
            int M,
            int N,
            int K,
            T alpha,
            const T** A,
            const T** B,
            T beta,
            T** C,
            int batchCount) const {
  for (int i = 0; i < batchCount; ++i)
    GEMM<T, T>(transA, transB, M, N, K, alpha, A[i], B[i], beta, C[i]);
}

OPKIT_BLAS(typename T)
AXPY(int n, T alpha, const T* x, T* y) const {
  using namespace opkit::gpu;
  HostMatrix<T> from(x, n, 1, 1), to(y, n, 1, 1);
  for (int i = 0; i < n; ++i)
    to(i, 0) += Widening<T>::Widen(alpha) * from(i, 0);
  to.CopyBack();
}

OPKIT_BLAS(typename T)
SCAL(int n, const T alpha, T* x) const {
  using namespace opkit::gpu;
  HostMatrix<T> vector(x, n, 1, 1);
  for (int i = 0; i < n; ++i) vector(i, 0) *= Widening<T>::Widen(alpha);
  vector.CopyBack();
}

OPKIT_BLAS(typename T)
VCOPY(int n, const T* x, T* y) const {
  using namespace opkit::gpu;
  WriteDevice(kBlas, ReadArray(x, n).data(), y, n * sizeof(T));
}

OPKIT_BLAS(typename T)
CUDOT(int n, const T* x, int incx, const T* y, int incy, T* result) const {
  using namespace opkit::gpu;
  HostMatrix<T> left(x, n, 1, incx), right(y, n, 1, incy);
  typename Widening<T>::Wide sum = 0;
  for (int i = 0; i < n; ++i) sum += left(i, 0) * right(i, 0);
  // The result may be on either side.
  const T narrow = Widening<T>::Narrow(sum);
  PADDLE_ENFORCE_GPU_SUCCESS(
      cudaMemcpy(result, &narrow, sizeof(T), cudaMemcpyDefault));
}

OPKIT_BLAS(typename T)
TRSM(CBLAS_SIDE side,
     CBLAS_UPLO uplo,
     CBLAS_TRANSPOSE transA,
     CBLAS_DIAG diag,
     int M,
     int N,
     T alpha,
     const T* A,
     int lda,
     T* B,
     int ldb)
const {
  using namespace opkit::gpu;
  const int n = side == CblasLeft ? M : N;
  HostMatrix<T> a(A, n, n, lda), b(B, M, N, ldb);
  const CBLAS_TRANSPOSE op = transA == CblasNoTrans ? CblasNoTrans : CblasTrans;
  SolveTriangular(
      CblasRowMajor, side, uplo, op, diag, Widening<T>::Widen(alpha), a, b);
  b.CopyBack();
}

OPKIT_BLAS(typename T)
BatchedTRSM(CBLAS_SIDE side,
            CBLAS_UPLO uplo,
            CBLAS_TRANSPOSE transA,
            CBLAS_DIAG diag,
            int M,
            int N,
            T alpha,
            const T** a,
            int lda,
            T** b,
            int ldb,
            int batch_size) const {
  const auto matrices = opkit::gpu::ReadArray(a, batch_size);
  const auto sides = opkit::gpu::ReadArray(b, batch_size);
  for (int i = 0; i < batch_size; ++i)
    TRSM<T>(
        side, uplo, transA, diag, M, N, alpha, matrices[i], lda, sides[i], ldb);
}

// The rest take their matrices by columns, as cuBLAS does.

OPKIT_BLAS(typename T)
BatchedGETRF(int n, T** a, int* ipiv, int* info, int batch_size) const {
  using namespace opkit::gpu;
  const auto matrices = ReadArray(a, batch_size);
  std::vector<int> pivots(n);
  for (int i = 0; i < batch_size; ++i) {
    HostMatrix<T> lu(matrices[i], n, n, n);
    Factorise(lu, ipiv ? pivots.data() : nullptr);
    lu.CopyBack();
    const int status = FirstZeroPivot(lu);
    WriteDevice(kBlas, &status, info + i, sizeof(int));
    if (ipiv) WriteDevice(kBlas, pivots.data(), ipiv + i * n, n * sizeof(int));
  }
}

OPKIT_BLAS(typename T)
BatchedGETRI(int n,
             const T** a,
             const int* ipiv,
             T** a_inv,
             int* info,
             int batch_size) const {
  using namespace opkit::gpu;
  const auto matrices = ReadArray(a, batch_size);
  const auto inverses = ReadArray(a_inv, batch_size);
  const auto pivots = ReadArray(ipiv, ipiv ? n * batch_size : 0);
  for (int i = 0; i < batch_size; ++i) {
    HostMatrix<T> lu(matrices[i], n, n, n), inverse(inverses[i], n, n, n);
    InvertFactorised(lu, ipiv ? pivots.data() + i * n : nullptr, inverse);
    inverse.CopyBack();
    const int status = FirstZeroPivot(lu);
    WriteDevice(kBlas, &status, info + i, sizeof(int));
  }
}

OPKIT_BLAS(typename T)
BatchedMatInv(int n, const T** a, T** a_inv, int* info, int batch_size) const {
  using namespace opkit::gpu;
  PADDLE_ENFORCE_LE(
      n,
      32,
      common::errors::External("cuBLAS inverts at most 32 rows at once."));
  const auto matrices = ReadArray(a, batch_size);
  const auto inverses = ReadArray(a_inv, batch_size);
  std::vector<int> pivots(n);
  for (int i = 0; i < batch_size; ++i) {
    HostMatrix<T> lu(matrices[i], n, n, n), inverse(inverses[i], n, n, n);
    Factorise(lu, pivots.data());
    InvertFactorised(lu, pivots.data(), inverse);
    inverse.CopyBack();
    const int status = FirstZeroPivot(lu);
    WriteDevice(kBlas, &status, info + i, sizeof(int));
  }
}

// Here `info` is one number, on the host.
OPKIT_BLAS(typename T)
BatchedGETRS(CBLAS_TRANSPOSE trans,
             int n,
             int nrhs,
             const T** a,
             int lda,
             int* ipiv,
             T** b,
             int ldb,
             int* info,
             int batch_size) const {
  using namespace opkit::gpu;
  const auto matrices = ReadArray(a, batch_size);
  const auto sides = ReadArray(b, batch_size);
  const auto pivots = ReadArray(ipiv, ipiv ? n * batch_size : 0);
  const CBLAS_TRANSPOSE op = trans == CblasNoTrans ? CblasNoTrans : CblasTrans;
  for (int i = 0; i < batch_size; ++i) {
    HostMatrix<T> lu(matrices[i], n, n, lda), side(sides[i], nrhs, n, ldb);
    SolveFactorised(op, lu, ipiv ? pivots.data() + i * n : nullptr, side);
    side.CopyBack();
  }
  *info = 0;
}

}  // namespace phi::funcs

#undef OPKIT_BLAS
