// All of this is straight-line arithmetic on 32-bit words, so it vectorises. No step makes a
// subnormal float, which would be slow on a CPU and may be flushed to zero on a GPU.

#include "ir/kernel/narrow_cast.h"

#include <cmath>

#include "base/narrow_float.h"

namespace heddle::ir {
namespace {

Expr BitAnd(const Expr& a, int64_t mask) { return And(a, Int(a.dtype(), mask)); }

// An f32 or f64, and the signed integer that holds its bits.
struct WideFloat {
  DType dtype;
  DType word;
  int mantissa_bits;
  int bias;

  Expr Word(int64_t value) const { return Int(word, value); }
  Expr Bits(const Expr& value) const { return Bitcast(word, value); }
  Expr BitsOf(double value) const { return Bits(Float(dtype, value)); }
};

constexpr WideFloat kF32 = {DType::kF32, DType::kI32, 23, 127};
constexpr WideFloat kF64 = {DType::kF64, DType::kI64, 52, 1023};

// These two return the bits of an f32.
Expr DecodeE8M0(const Expr& code) {
  const Expr power = Max(Shl(code, kF32.mantissa_bits), kF32.BitsOf(std::ldexp(1.0, -kE8M0Bias)));
  return Select(Eq(code, kF32.Word(kE8M0Nan)), kF32.BitsOf(NAN), power);
}

Expr DecodeFloat(const NarrowFloat& format, const Expr& code) {
  const Expr magnitude = BitAnd(code, format.sign - 1);
  const Expr normal = Shl(magnitude, kF32.mantissa_bits - format.mantissa_bits) +
                      Shl(kF32.Word(kF32.bias - format.bias), kF32.mantissa_bits);
  const Expr step = Float(DType::kF32, std::ldexp(1.0, 1 - format.bias - format.mantissa_bits));
  Expr bits = Select(Lt(magnitude, kF32.Word(1 << format.mantissa_bits)),
                     kF32.Bits(Cast(DType::kF32, magnitude) * step), normal);
  if (format.largest < format.sign - 1) {
    bits = Select(Lt(kF32.Word(format.largest), magnitude), kF32.BitsOf(NAN), bits);
  }
  if (format.has_infinity) {
    bits = Select(Eq(magnitude, kF32.Word(format.overflow)), kF32.BitsOf(INFINITY), bits);
  }
  if (!format.has_negative_zero) {
    bits = Select(Eq(code, kF32.Word(format.sign)), kF32.BitsOf(NAN), bits);
  }
  return Or(bits, Select(Eq(code, magnitude), kF32.Word(0), kF32.BitsOf(-0.0)));
}

Expr EncodeE8M0(const WideFloat& wide, const Expr& bits) {
  // Positive floats are in the order of their bits, and the rest lie to either side of them.
  const auto power = [&](double factor, int exponent) {
    return wide.BitsOf(std::ldexp(factor, exponent));
  };
  const Expr in_range = And(Le(power(1, -kE8M0Bias), bits), Le(bits, power(1, kE8M0Bias)));
  const Expr half = Shl(wide.Word(1), wide.mantissa_bits - 1);
  const Expr nearest = Shr(bits + half, wide.mantissa_bits) - wide.Word(wide.bias - kE8M0Bias);
  // The least power is subnormal in an f32, where the first mantissa bit is not a half.
  const Expr code = Select(Lt(bits, power(1.5, -kE8M0Bias)), wide.Word(0), nearest);
  return Select(in_range, code, wide.Word(kE8M0Nan));
}

Expr EncodeFloat(const NarrowFloat& format, const WideFloat& wide, const Expr& bits) {
  const Expr size = And(bits, Highest(wide.word));
  // To round to even, add just under half of the last place that stays, and that place's bit.
  const int dropped = wide.mantissa_bits - format.mantissa_bits;
  const Expr rebiased = size - Shl(wide.Word(wide.bias - format.bias), wide.mantissa_bits);
  const Expr nudge = wide.Word((int64_t{1} << (dropped - 1)) - 1) + BitAnd(Shr(size, dropped), 1);
  const Expr normal = Shr(rebiased + nudge, dropped);
  // Subnormals are evenly spaced, so adding a float whose last place is that space rounds to them.
  const Expr anchor = Float(wide.dtype, std::ldexp(1.0, 1 - format.bias + dropped));
  const Expr subnormal = wide.Bits(Bitcast(wide.dtype, size) + anchor) - wide.Bits(anchor);

  Expr code = Select(Lt(size, wide.BitsOf(std::ldexp(1.0, 1 - format.bias))), subnormal, normal);
  code = Select(Lt(wide.Word(format.largest), code), wide.Word(format.overflow), code);
  code = Select(Lt(wide.BitsOf(INFINITY), size), wide.Word(format.nan), code);
  Expr negative = Lt(bits, wide.Word(0));
  if (!format.has_negative_zero) negative = And(negative, Ne(code, wide.Word(0)));
  return Or(code, Select(negative, wide.Word(format.sign), wide.Word(0)));
}

}  // namespace

Expr DecodeNarrow(DType dtype, const Expr& code) {
  const Expr word = Cast(DType::kI32, code);
  if (IsUnsigned(dtype)) return word;
  if (IsSigned(dtype)) return Shr(Shl(word, 32 - BitWidth(dtype)), 32 - BitWidth(dtype));
  return Bitcast(DType::kF32, dtype == DType::kF8E8M0 ? DecodeE8M0(word)
                                                      : DecodeFloat(NarrowFloat::Of(dtype), word));
}

Expr EncodeNarrow(DType dtype, const Expr& value) {
  if (IsFloat(dtype)) {
    const WideFloat& wide = value.dtype() == DType::kF64 ? kF64 : kF32;
    const Expr bits = wide.Bits(Cast(wide.dtype, value));
    return Cast(DType::kU8, dtype == DType::kF8E8M0
                                ? EncodeE8M0(wide, bits)
                                : EncodeFloat(NarrowFloat::Of(dtype), wide, bits));
  }
  Expr word = Cast(DType::kI32, value);
  if (IsFloat(value.dtype())) {
    word = Clamp(word, Cast(DType::kI32, Lowest(dtype)), Cast(DType::kI32, Highest(dtype)));
  }
  return Cast(DType::kU8, BitAnd(word, (1 << BitWidth(dtype)) - 1));
}

}  // namespace heddle::ir
