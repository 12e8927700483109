// The part of CBLAS that Paddle's funcs::Blas calls. The wheel ships a library
// with these, and no header for it.
#pragma once

enum CBLAS_ORDER { CblasRowMajor = 101, CblasColMajor };
enum CBLAS_TRANSPOSE { CblasNoTrans = 111, CblasTrans, CblasConjTrans };
enum CBLAS_UPLO { CblasUpper = 121, CblasLower };
enum CBLAS_DIAG { CblasNonUnit = 131, CblasUnit };
enum CBLAS_SIDE { CblasLeft = 141, CblasRight };
using CBLAS_LAYOUT = CBLAS_ORDER;

// A real factor goes by value, and a complex one by address.
#define OPKIT_CBLAS(letter, T, Factor)                            \
  void cblas_##letter##axpy(int, Factor, const T*, int, T*, int); \
  void cblas_##letter##copy(int, const T*, int, T*, int);         \
  void cblas_##letter##scal(int, Factor, T*, int);                \
  void cblas_##letter##gemv(CBLAS_ORDER,                          \
                            CBLAS_TRANSPOSE,                      \
                            int,                                  \
                            int,                                  \
                            Factor,                               \
                            const T*,                             \
                            int,                                  \
                            const T*,                             \
                            int,                                  \
                            Factor,                               \
                            T*,                                   \
                            int);                                 \
  void cblas_##letter##gemm(CBLAS_ORDER,                          \
                            CBLAS_TRANSPOSE,                      \
                            CBLAS_TRANSPOSE,                      \
                            int,                                  \
                            int,                                  \
                            int,                                  \
                            Factor,                               \
                            const T*,                             \
                            int,                                  \
                            const T*,                             \
                            int,                                  \
                            Factor,                               \
                            T*,                                   \
                            int);                                 \
  void cblas_##letter##trsm(CBLAS_ORDER,                          \
                            CBLAS_SIDE,                           \
                            CBLAS_UPLO,                           \
                            CBLAS_TRANSPOSE,                      \
                            CBLAS_DIAG,                           \
                            int,                                  \
                            int,                                  \
                            Factor,                               \
                            const T*,                             \
                            int,                                  \
                            T*,                                   \
                            int);

extern "C" {
OPKIT_CBLAS(s, float, float)
OPKIT_CBLAS(d, double, double)
OPKIT_CBLAS(c, void, const void*)
OPKIT_CBLAS(z, void, const void*)
}

#undef OPKIT_CBLAS
