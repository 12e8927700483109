// A copy on the host of a matrix in device memory, in double precision, with
// the steps of linear algebra that funcs::Blas needs.
#pragma once

#include <cblas.h>

#include <complex>
#include <vector>

#include "opkit/host_copies.h"

namespace opkit::gpu {

inline constexpr char kBlas[] = "funcs::Blas";

template <typename T>
struct Widening {
  using Wide = double;
  static Wide Widen(T value) { return static_cast<double>(value); }
  static T Narrow(Wide value) { return static_cast<T>(value); }
};

template <typename Real>
struct Widening<phi::dtype::complex<Real>> {
  using Wide = std::complex<double>;
  static Wide Widen(phi::dtype::complex<Real> value) {
    return {value.real, value.imag};
  }
  static phi::dtype::complex<Real> Narrow(Wide value) {
    return {static_cast<Real>(value.real()), static_cast<Real>(value.imag())};
  }
};

// Its rows lie `stride` elements apart on the device, and side by side here.
template <typename T>
class HostMatrix {
 public:
  static_assert(!std::is_integral_v<T>,
                "funcs::Blas takes no integers on a GPU");
  using Wide = typename Widening<T>::Wide;

  HostMatrix(const T* device, int64_t rows, int64_t columns, int64_t stride)
      : rows(rows),
        columns(columns),
        device_(const_cast<T*>(device)),
        stride_(stride) {
    // cuBLAS refuses these too.
    PADDLE_ENFORCE_EQ(
        rows >= 0 && columns >= 0 && stride >= std::max<int64_t>(columns, 1),
        true,
        common::errors::External("cuBLAS takes no matrix of %d by %d with a "
                                 "leading dimension of %d.",
                                 rows,
                                 columns,
                                 stride));
    if (rows == 0 || columns == 0) return;
    stored_.resize((rows - 1) * stride + columns);
    ReadDevice(kBlas, device, stored_.data(), stored_.size() * sizeof(T));
    items_.resize(rows * columns);
    ForEach([](T& stored, Wide& item) { item = Widening<T>::Widen(stored); });
  }

  void CopyBack() {
    ForEach([](T& stored, Wide& item) { stored = Widening<T>::Narrow(item); });
    WriteDevice(kBlas, stored_.data(), device_, stored_.size() * sizeof(T));
  }

  bool StartsAt(const HostMatrix& other) const {
    return device_ == other.device_ && !stored_.empty();
  }

  Wide& operator()(int64_t row, int64_t column) {
    return items_[row * columns + column];
  }
  Wide* data() { return items_.data(); }
  int leading() const { return std::max<int64_t>(columns, 1); }

  const int64_t rows, columns;

 private:
  template <typename Action>
  void ForEach(Action action) {
    T* stored = stored_.data();
    Wide* item = items_.data();
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t column = 0; column < columns; ++column) {
        action(stored[row * stride_ + column], *item++);
      }
    }
  }

  T* const device_;
  const int64_t stride_;
  std::vector<T> stored_;
  std::vector<Wide> items_;
};

template <typename T>
std::vector<T> ReadArray(const T* device, int count) {
  std::vector<T> items(count);
  ReadDevice(kBlas, device, items.data(), count * sizeof(T));
  return items;
}

// c = alpha op(a) op(b) + beta c
template <typename T, typename Wide>
void Multiply(CBLAS_TRANSPOSE op_a,
              CBLAS_TRANSPOSE op_b,
              Wide alpha,
              HostMatrix<T>& a,
              HostMatrix<T>& b,
              Wide beta,
              HostMatrix<T>& c) {
  PADDLE_ENFORCE_EQ(
      c.StartsAt(a) || c.StartsAt(b),
      false,
      common::errors::External("cuBLAS cannot multiply matrices in place."));
  const int inner = op_a == CblasNoTrans ? a.columns : a.rows;
  const auto gemm = [&](auto function, auto scale_ab, auto scale_c) {
    function(CblasRowMajor,
             op_a,
             op_b,
             c.rows,
             c.columns,
             inner,
             scale_ab,
             a.data(),
             a.leading(),
             b.data(),
             b.leading(),
             scale_c,
             c.data(),
             c.leading());
  };
  if constexpr (std::is_same_v<Wide, double>) {
    gemm(cblas_dgemm, alpha, beta);
  } else {
    gemm(cblas_zgemm, &alpha, &beta);
  }
}

// Overwrites b with x, where op(a) x = alpha b, or x op(a) = alpha b for the
// right side. In the order by columns, the rows of a HostMatrix are columns.
template <typename T, typename Wide>
void SolveTriangular(CBLAS_ORDER order,
                     CBLAS_SIDE side,
                     CBLAS_UPLO half,
                     CBLAS_TRANSPOSE op,
                     CBLAS_DIAG diagonal,
                     Wide alpha,
                     HostMatrix<T>& a,
                     HostMatrix<T>& b) {
  const int rows = order == CblasRowMajor ? b.rows : b.columns;
  const int columns = order == CblasRowMajor ? b.columns : b.rows;
  const auto trsm = [&](auto function, auto scale) {
    function(order,
             side,
             half,
             op,
             diagonal,
             rows,
             columns,
             scale,
             a.data(),
             a.leading(),
             b.data(),
             b.leading());
  };
  if constexpr (std::is_same_v<Wide, double>) {
    trsm(cblas_dtrsm, alpha);
  } else {
    trsm(cblas_ztrsm, &alpha);
  }
}

// The rest is by columns, as LAPACK's getrf and getrs are: a(j, i) is row i of
// column j, and the pivots count from 1.

template <typename T>
void SwapRows(HostMatrix<T>& a, int one, int other) {
  for (int column = 0; column < a.rows; ++column)
    std::swap(a(column, one), a(column, other));
}

// Gives the number of the first pivot that is zero, or 0 if none is.
template <typename T>
int FirstZeroPivot(HostMatrix<T>& lu) {
  for (int k = 0; k < lu.rows; ++k) {
    if (lu(k, k) == 0.0) return k + 1;
  }
  return 0;
}

// Gaussian elimination, in place. Without `pivots` it swaps no rows.
template <typename T>
void Factorise(HostMatrix<T>& a, int* pivots) {
  const auto size = [](std::complex<double> z) {
    return std::abs(z.real()) + std::abs(z.imag());
  };
  const int n = a.rows;
  for (int k = 0; k < n; ++k) {
    if (pivots) {
      int best = k;
      for (int row = k + 1; row < n; ++row) {
        if (size(a(k, row)) > size(a(k, best))) best = row;
      }
      pivots[k] = best + 1;
      SwapRows(a, k, best);
    }
    if (a(k, k) == 0.0) continue;
    for (int row = k + 1; row < n; ++row) {
      a(k, row) /= a(k, k);
      for (int column = k + 1; column < n; ++column)
        a(column, row) -= a(k, row) * a(column, k);
    }
  }
}

// Overwrites b with x, where op(a) x = b and `lu` is what Factorise made of a.
template <typename T>
void SolveFactorised(CBLAS_TRANSPOSE op,
                     HostMatrix<T>& lu,
                     const int* pivots,
                     HostMatrix<T>& b) {
  const int n = lu.rows;
  const auto solve = [&](CBLAS_UPLO half, CBLAS_DIAG diagonal) {
    SolveTriangular(CblasColMajor,
                    CblasLeft,
                    half,
                    op,
                    diagonal,
                    typename HostMatrix<T>::Wide(1),
                    lu,
                    b);
  };
  const auto swap = [&](int k) {
    if (!pivots) return;
    PADDLE_ENFORCE_EQ(1 <= pivots[k] && pivots[k] <= n,
                      true,
                      common::errors::External(
                          "The pivot %d is no row of %d.", pivots[k], n));
    SwapRows(b, k, pivots[k] - 1);
  };
  if (op == CblasNoTrans) {
    for (int k = 0; k < n; ++k) swap(k);
    solve(CblasLower, CblasUnit);
    solve(CblasUpper, CblasNonUnit);
  } else {
    solve(CblasUpper, CblasNonUnit);
    solve(CblasLower, CblasUnit);
    for (int k = n - 1; k >= 0; --k) swap(k);
  }
}

// Overwrites `inverse` with that of the matrix which `lu` was made of.
template <typename T>
void InvertFactorised(HostMatrix<T>& lu,
                      const int* pivots,
                      HostMatrix<T>& inverse) {
  PADDLE_ENFORCE_EQ(
      inverse.StartsAt(lu),
      false,
      common::errors::External("cuBLAS cannot invert a matrix in place."));
  for (int column = 0; column < lu.rows; ++column) {
    for (int row = 0; row < lu.rows; ++row)
      inverse(column, row) = row == column ? 1.0 : 0.0;
  }
  SolveFactorised(CblasNoTrans, lu, pivots, inverse);
}

}  // namespace opkit::gpu
