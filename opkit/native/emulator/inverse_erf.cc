// The inverses of erf and erfc, which CUDA has and the C library does not.
#include <cmath>

#include "opkit/cuda/math.h"

namespace opkit::emulator {
namespace {

// Gives the least x from 0 to 28 at which `is_past` holds. erfc(28) is 0.
// Positive doubles are in the order of their bits, so halving the range of bits
// ends in 63 steps, with the same relative error at any magnitude.
template <typename Predicate>
double FirstPast(Predicate is_past) {
  uint64_t low = 0, high = Bits<uint64_t>(28.0);
  while (low < high) {
    const uint64_t middle = low + (high - low) / 2;
    if (is_past(Bits<double>(middle))) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return Bits<double>(low);
}

}  // namespace

// Each hands the other the values at which its own function is too flat.

double InverseErf(double y) {
  const double size = std::fabs(y);
  if (!(size <= 0.5)) return std::copysign(InverseErfc(1 - size), y);
  return std::copysign(FirstPast([&](double x) { return std::erf(x) >= size; }),
                       y);
}

double InverseErfc(double y) {
  if (!(0 <= y && y <= 2)) return NAN;
  if (y == 0) return INFINITY;
  if (y >= 0.5) return InverseErf(1 - y);
  return FirstPast([&](double x) { return std::erfc(x) <= y; });
}

}  // namespace opkit::emulator
