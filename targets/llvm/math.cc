#include "targets/llvm/math.h"

#include <bit>
#include <cmath>
#include <initializer_list>
#include <limits>
#include <numbers>

#include "ir/kernel/words.h"
#include "targets/llvm/series.h"

namespace heddle::cpu {
namespace {

using ir::Expr;
using ir::ExprKind;

// The coefficients are minimax fits of the relative error, highest power first.
using Coefficients = std::initializer_list<double>;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
// The first part has so few bits that its product with an exponent is exact.
constexpr double kLn2High = 355.0 / 512;
constexpr double kLn2Low = std::numbers::ln2 - kLn2High;
constexpr int kMantissaBits = 23;
constexpr int kExponentBias = 127;

// The power of two whose biased exponent is in the low nine bits of `bits`.
Expr PowerOfTwo(const Expr& bits) { return Bitcast(DType::kF32, Shl(bits, kMantissaBits)); }

Expr Horner(const Expr& x, Coefficients coefficients) {
  Expr sum;
  for (const double c : coefficients) sum = sum ? Fma(sum, x, F32(c)) : F32(c);
  return sum;
}

// exp(x) = 2^n * exp(r), where x = n ln 2 + r.
struct Exponential {
  // If `is_rough`, the series is a term shorter, and the error in ln 2 as one float counts n times.
  Exponential(const Expr& x, int bias, bool is_rough = false) {
    // Adding this rounds to an integer, and leaves that in the low bits.
    const Expr shift = F32(1.5 * (1 << kMantissaBits) + bias);
    const Expr shifted = Fma(x, F32(std::numbers::log2e), shift);
    const Expr n = shifted - shift;
    series =
        is_rough
            ? Horner(Fma(n, F32(-std::numbers::ln2), x),
                     {0.0082903131, 0.0418979378, 0.166676363, 0.499991495, 0.999999707, 1})
            : Horner(Fma(n, F32(-kLn2Low), Fma(n, F32(-kLn2High), x)),
                     {0.00138144672, 0.00836878084, 0.0416683927, 0.166665196, 0.49999994, 1, 1});
    exponent = Bits(shifted);
  }

  Expr series;    // exp(r)
  Expr exponent;  // Its low bits are n + bias.
};

Expr ExpandExp(const Expr& argument) {
  constexpr double kRoundsToZero = -103.98;
  const Expr x = Clamp(argument, F32(-104), F32(89));
  // 2^n itself may be out of range, so it is applied in two halves.
  const auto [series, exponent] = Exponential(x, 2 * kExponentBias);
  const Expr half = Shr(exponent, 1);
  // Underflow is slow on some CPUs, so masked scores avoid it.
  return Select(Lt(x, F32(kRoundsToZero)), F32(0), series) * PowerOfTwo(half) *
         PowerOfTwo(exponent - half);
}

// 1 / (1 + exp(-x)), with both parts halved. Then the power of two becomes infinite only where the
// result is all but zero.
Expr ExpandSigmoid(const Expr& x) {
  const auto [series, exponent] = Exponential(Clamp(-x, F32(-20), F32(89.5)), kExponentBias - 1);
  return F32(0.5) / Fma(series, PowerOfTwo(exponent), F32(0.5));
}

// log(x) = n ln 2 + log(1 + f), where 1 + f lies within a factor of sqrt(2) of 1.
Expr ExpandLog(const Expr& x) {
  const Expr subnormal = Lt(x, F32(std::numeric_limits<float>::min()));
  const Expr bits = Bits(Select(subnormal, x * F32(1 << kMantissaBits), x));
  const Expr exponent = Shr(bits - Bits(F32(1 / std::numbers::sqrt2)), kMantissaBits);
  const Expr f = Bitcast(DType::kF32, bits - Shl(exponent, kMantissaBits)) - F32(1);
  const Expr n = Cast(DType::kF32, exponent) - Select(subnormal, F32(kMantissaBits), F32(0));
  const Expr series =
      Horner(f, {-0.0762185901, 0.129044995, -0.132429868, 0.141818136, -0.166090816, 0.200019747,
                 -0.250015825, 0.333333254, -0.499999881});
  const Expr result = Fma(n, F32(kLn2High), f + Fma(f * f, series, n * F32(kLn2Low)));
  const Expr special =
      Select(Eq(x, F32(0)), F32(-kInfinity), Select(Lt(x, F32(0)), F32(std::nan("")), x));
  return Select(And(Lt(F32(0), x), Lt(x, F32(kInfinity))), result, special);
}

// An odd function x p(x^2) / q(x^2) that rounds to 1 from `limit` on.
Expr Saturating(const Expr& x, double limit, Coefficients p, Coefficients q) {
  const Expr ratio = x * Horner(x * x, p) / Horner(x * x, q);
  return Clamp(Select(Lt(Abs(x), F32(limit)), ratio, x), F32(-1), F32(1));
}

Expr ExpandTanh(const Expr& x) {
  return Saturating(x, 9.02, {1.33191334e-08, 2.05835313e-05, 0.00349403778, 0.133797213, 1},
                    {7.76204615e-07, 0.000328309805, 0.025871085, 0.467130363, 1});
}

Expr ExpandErf(const Expr& x) {
  return Saturating(
      x, 3.93,
      {2.04197454e-06, 0.000284808048, 0.0037795864, 0.0527902171, 0.190783307, 1.12837911},
      {3.80040838e-05, 0.00116520713, 0.014997392, 0.114257306, 0.502409995, 1});
}

const Expr& Unbroadcast(const Expr& e) { return e.is(ExprKind::kBroadcast) ? e.operand(0) : e; }

Expr ExpandPow(const Expr& x, const Expr& exponent) {
  const std::optional<double> power = Unbroadcast(exponent).AsFloat();
  if (power == 3) return x * x * x;
  if (power == 4) return (x * x) * (x * x);
  if (power == -1) return F32(1) / x;
  // Unlike sqrt, pow gives +0 for -0 and +inf for -inf.
  const Expr root = Select(Eq(x, F32(-kInfinity)), F32(kInfinity), Abs(Sqrt(x)));
  if (power == 0.5) return root;
  if (power == -0.5) return F32(1) / root;
  return series::Pow(x, exponent);
}

// No CPU divides vectors of integers, but f64 gives the exact quotient of those that fit an i32.
// The back end has its own ways with a constant, unless that takes products of 128 bits.
std::optional<Expansion> ExpandDivision(const Expr& e) {
  const DType type = e.dtype();
  const Expr& x = e.operand(0);
  const Expr& y = e.operand(1);
  const std::optional<int64_t> constant = Unbroadcast(y).AsInt();
  if (e.lanes() == 1 ||
      (constant && (BitWidth(type) < 64 || std::has_single_bit<uint64_t>(*constant))))
    return std::nullopt;
  const bool floors = e.is(ExprKind::kFloorDiv) || e.is(ExprKind::kFloorMod);
  const auto narrow = [](const Expr& value) { return Cast(DType::kI32, value); };
  Expr ratio = Cast(DType::kF64, narrow(x)) / Cast(DType::kF64, narrow(y));
  if (floors) ratio = Make(ExprKind::kFloor, {ratio});
  const Expr quotient = narrow(ratio);
  const bool is_remainder = e.is(ExprKind::kRem) || e.is(ExprKind::kFloorMod);

  const auto fits = [&](const Expr& value) {
    return IsSigned(type)        ? Eq(Cast(type, narrow(value)), value)
           : BitWidth(type) < 32 ? ir::Bool(true)
                                 : Le(value, ir::Int(type, INT32_MAX));
  };
  const Expr divides = floors
                           ? Lt(I32(0), narrow(y))
                           : And(Ne(narrow(y), I32(0)), Lt(ratio, ir::Float(DType::kF64, 0x1p31)));
  return Expansion(Cast(type, is_remainder ? narrow(x) - quotient * narrow(y) : quotient),
                   And(And(fits(x), fits(y)), divides));
}

}  // namespace

Expr ExpOfNonPositive(const Expr& x) {
  if (x.dtype() != DType::kF32) return Exp(x);
  // At this limit the biased exponent is 0, and so is its power of two.
  const auto [series, exponent] = Exponential(Max(x, F32(-88)), kExponentBias, /*is_rough=*/true);
  return series * PowerOfTwo(exponent);
}

std::optional<Expansion> ExpandMath(const Expr& e) {
  using enum ExprKind;
  if (IsInteger(e.dtype()) && (e.is(kDiv) || e.is(kRem) || e.is(kFloorDiv) || e.is(kFloorMod)))
    return ExpandDivision(e);
  const bool is_wide = e.dtype() == DType::kF64;
  if ((!ir::IsMathFunction(e.kind()) && !e.is(kRem)) || (!is_wide && e.dtype() != DType::kF32))
    return std::nullopt;
  const Expr& x = e.operand(0);
  const Expr one = ir::Float(e.dtype(), 1);
  switch (e.kind()) {  // clang-format off
    case kExp: return is_wide ? series::Exp(x) : ExpandExp(x);
    case kLog: return is_wide ? series::Log(x) : ExpandLog(x);
    case kSigmoid: return is_wide ? one / (one + Exp(-x)) : ExpandSigmoid(x);
    case kTanh: return is_wide ? series::Tanh(x) : ExpandTanh(x);
    case kErf: return is_wide ? std::nullopt : std::optional<Expansion>(ExpandErf(x));
    case kPow: return is_wide ? std::nullopt : std::optional<Expansion>(ExpandPow(x, e.operand(1)));
    case kExpm1: return series::Expm1(x);
    case kLog1p: return series::Log1p(x);
    case kSin: return series::Sin(x);
    case kCos: return series::Cos(x);
    case kTan: return series::Tan(x);
    case kAsin: return series::Asin(x);
    case kAcos: return series::Acos(x);
    case kAtan: return series::Atan(x);
    case kSinh: return series::Sinh(x);
    case kCosh: return series::Cosh(x);
    case kAsinh: return series::Asinh(x);
    case kAcosh: return series::Acosh(x);
    case kAtanh: return series::Atanh(x);
    case kRem: return series::Remainder(x, e.operand(1));
    default: return std::nullopt;
  }  // clang-format on
}

}  // namespace heddle::cpu
