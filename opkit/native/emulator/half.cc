// Rounding to the two 16-bit formats, to nearest and to even on a tie.

#include "opkit/cuda/narrow.h"

#include <cmath>

namespace opkit::emulator {

uint16_t NarrowBits(double value, int fraction_bits) {
  const int bias = (1 << (14 - fraction_bits)) - 1;
  const int infinity = (2 * bias + 1) << fraction_bits;
  const int sign = std::signbit(value) << 15;
  if (std::isnan(value)) return 0x7fff;
  if (std::isinf(value)) return sign | infinity;
  // A subnormal has the least exponent, and no leading 1 to carry into it.
  const int exponent = std::max(value ? std::ilogb(value) : -bias, 1 - bias);
  const int steps =
      std::nearbyint(std::ldexp(std::fabs(value), fraction_bits - exponent));
  return sign |
         std::min(infinity, ((exponent + bias - 1) << fraction_bits) + steps);
}

float WidenBits(uint16_t bits, int fraction_bits) {
  const int bias = (1 << (14 - fraction_bits)) - 1;
  const int field = (bits & 0x7fff) >> fraction_bits;
  const int fraction = bits & ((1 << fraction_bits) - 1);
  const float size =
      field == 2 * bias + 1
          ? (fraction ? NAN : INFINITY)
          : std::ldexp(float(fraction + (field ? 1 << fraction_bits : 0)),
                       std::max(field, 1) - bias - fraction_bits);
  return bits >> 15 ? -size : size;
}

}  // namespace opkit::emulator
