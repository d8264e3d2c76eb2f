// The codes of the narrow floats. base/dtype.cc converts one at a time by these rules, and
// ir/kernel/legalize.cc spells the same rules as expressions.

#pragma once

#include <cstdint>

#include "base/dtype.h"

namespace heddle {

// A code is a sign bit above a magnitude, which is an exponent above a mantissa. Exponent 0 is for
// subnormals, as in IEEE 754, but the formats differ in what they spend on infinity and NaN.
struct NarrowFloat {
  int mantissa_bits;
  int bias;
  int sign;      // The sign bit's mask.
  int largest;   // The greatest finite magnitude. Those above it are NaN, or infinity.
  int overflow;  // The code that a value gets if it rounds to more than that, before its sign.
  int nan;       // The same for NaN.
  bool has_infinity = false;      // Whether that is what `overflow` means.
  bool has_negative_zero = true;  // If not, its code is the only NaN.

  // For any narrow float but kF8E8M0.
  static NarrowFloat Of(DType dtype);
};

// kF8E8M0 is the bare exponent of an f32: code c is 2^(c - 127), and the last code is NaN. So is
// whatever lies outside that range, zero too. A value rounds to the nearer power, and ties go up.
inline constexpr int kE8M0Bias = 127;
inline constexpr int kE8M0Nan = 255;

}  // namespace heddle
