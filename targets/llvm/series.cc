#include "targets/llvm/series.h"

#include <cmath>
#include <limits>
#include <numbers>
#include <ranges>
#include <vector>

#include "absl/functional/function_ref.h"

// Nothing here counts on a multiply-add being fused.
namespace heddle::cpu::series {
namespace {

using ir::ExprKind;
using std::numbers::ln2;
using std::numbers::pi;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// The layout of a float, and constants of its type.
class Format {
 public:
  explicit Format(const Expr& like) : dtype_(like.dtype()) {}

  Expr operator()(double value) const { return ir::Float(dtype_, value); }
  bool is_wide() const { return dtype_ == DType::kF64; }
  int bits() const { return is_wide() ? 53 : 24; }
  int bias() const { return is_wide() ? 1023 : 127; }

  Expr Word(int64_t value) const { return ir::Int(is_wide() ? DType::kU64 : DType::kU32, value); }
  Expr BitsOf(const Expr& x) const { return Bitcast(Word(0).dtype(), x); }
  Expr FromBits(const Expr& word) const { return Bitcast(dtype_, word); }
  Expr SignOf(const Expr& x) const { return And(BitsOf(x), BitsOf((*this)(-0.0))); }
  // `x`, negated where `sign` has its top bit.
  Expr Flip(const Expr& x, const Expr& sign) const {
    return FromBits(Make(ExprKind::kXor, {BitsOf(x), sign}));
  }
  // The power of two whose biased exponent is in the low bits of `word`.
  Expr PowerOfTwo(const Expr& word) const { return FromBits(Shl(word, bits() - 1)); }
  // Adding this rounds to an integer, and leaves that plus `offset` in the low bits.
  Expr Shifter(int offset = 0) const { return (*this)(std::ldexp(1.5, bits() - 1) + offset); }

 private:
  DType dtype_;
};

// The sum of coefficient(k) z^k, up to the last term that matters to `bits` bits of 1 for a z of at
// most `largest`.
Expr Series(const Expr& z, double largest, int bits, absl::FunctionRef<double(int)> coefficient) {
  const Format real(z);
  int terms = 1;
  while (std::abs(coefficient(terms)) * std::pow(largest, terms) > std::ldexp(0.5, -bits)) ++terms;
  Expr sum = real(coefficient(--terms));
  while (terms-- > 0) sum = Fma(sum, z, real(coefficient(terms)));
  return sum;
}

double Factorial(int n) { return std::tgamma(n + 1); }
double Alternating(int k) { return k % 2 == 0 ? 1 : -1; }

// ln 2 in two parts, of which the first has so few bits that its product with an exponent is exact.
std::pair<Expr, Expr> Ln2(const Format& real) {
  if (real.is_wide()) return {real(0x1.62e42feep-1), real(0x1.a39ef35793c76p-33)};
  return {real(355.0 / 512), real(ln2 - 355.0 / 512)};
}

// exp(x) = 2^n (1 + excess)
struct Exponential {
  Exponential(const Expr& x, int bias, int bits) {
    const Format real(x);
    const Expr shifted = Fma(x, real(std::numbers::log2e), real.Shifter(bias));
    const Expr n = real.Shifter(bias) - shifted;
    const auto [high, low] = Ln2(real);
    const Expr r = Fma(n, low, Fma(n, high, x));
    excess =
        Fma(r * r, Series(r, ln2 / 2, bits - 1, [](int k) { return 1 / Factorial(k + 2); }), r);
    exponent = real.BitsOf(shifted);
  }

  Expr excess;
  Expr exponent;  // Its low bits are n + bias.
};

// An odd function, given for numbers that are not negative.
Expr Odd(const Expr& x, const Expr& of_magnitude) {
  return Format(x).Flip(of_magnitude, Format(x).SignOf(x));
}

// The angle of (x, y), neither of which is negative.
Expr Angle(const Expr& y, const Expr& x) {
  const Format real(x);
  constexpr double kTangent = std::numbers::sqrt2 - 1;  // Of a sixteenth of a turn.
  const Expr is_flat = Le(y, x * real(kTangent));
  const Expr is_steep = Lt(x, y * real(kTangent));
  const auto pick = [&](const Expr& flat, const Expr& middle, const Expr& steep) {
    return Select(is_flat, flat, Select(is_steep, steep, middle));
  };
  const Expr t = pick(y, y - x, -x) / pick(x, y + x, y);
  const Expr z = t * t;
  const Expr series = Series(z, kTangent * kTangent, real.bits() - 2,
                             [](int k) { return -Alternating(k) / (2 * k + 3); });
  return Fma(t * z, series, t) + pick(real(0), real(pi / 4), real(pi / 2));
}

Expr OtherSide(const Expr& x) { return Sqrt((Format(x)(1) - x) * (Format(x)(1) + x)); }

// |x| = n pi/2 + r. The reduction is in f64, with parts of pi/2 whose products with n are exact.
struct Quadrant {
  explicit Quadrant(const Expr& x) {
    const Format real(x);
    const Expr wide = Cast(DType::kF64, Abs(x));
    const Format f64(wide);
    const Expr shifted = Fma(wide, f64(2 / pi), f64.Shifter());
    const Expr minus_n = f64.Shifter() - shifted;
    Expr rest = Fma(minus_n, f64(0x1.921fb544p0), wide);
    rest = real.is_wide()
               ? Fma(minus_n, f64(0x1.3198a2e037073p-69), Fma(minus_n, f64(0x1.0b4611a6p-34), rest))
               : Fma(minus_n, f64(0x1.0b4611a626331p-34), rest);
    const Expr r = Cast(x.dtype(), rest);
    const Expr z = r * r;
    const auto series = [&](int first) {
      return Series(z, pi * pi / 16, real.bits(),
                    [&](int k) { return -Alternating(k) / Factorial(2 * k + first); });
    };
    sin = Fma(r * z, series(3), r);
    cos = Fma(z, series(2), real(1));
    n = Cast(real.Word(0).dtype(), f64.BitsOf(shifted));
    holds = Lt(Abs(x), real(0x1p20));
  }

  static Expr IsOdd(const Expr& word) {
    return Ne(And(word, ir::Int(word.dtype(), 1)), ir::Int(word.dtype(), 0));
  }

  // sin(|x| + turns pi/2)
  Expr Sine(int turns) const {
    const Format real(sin);
    const Expr quadrant = n + real.Word(turns);
    return real.Flip(Select(IsOdd(quadrant), cos, sin),
                     Shl(Shr(quadrant, 1), BitWidth(n.dtype()) - 1));
  }

  Expr sin;  // Of r.
  Expr cos;
  Expr n;
  Expr holds;
};

// Whether exp(|x|) is well short of overflowing, and whether the square of x is.
Expr HasExp(const Expr& x) { return Lt(Abs(x), Format(x)(Format(x).bias() * ln2)); }
Expr HasSquare(const Expr& x) {
  return Lt(Abs(x), Format(x)(std::ldexp(1, Format(x).bias() / 2 - 1)));
}

}  // namespace

Expr Exp(const Expr& argument, int bits) {
  const Format real(argument);
  const Expr x = Clamp(argument, real(-746), real(710));
  // 2^n itself may be out of range, so it is applied in two halves.
  const auto [excess, exponent] = Exponential(x, 2 * real.bias(), bits);
  const Expr half = Shr(exponent, 1);
  return Select(Lt(x, real(-745.2)), real(0), excess + real(1)) * real.PowerOfTwo(half) *
         real.PowerOfTwo(exponent - half);
}

// log(x) = n ln 2 + 2 atanh(s), where s = f / (2 + f), and 1 + f is within a factor of sqrt(2)
// of 1.
Expr Log(const Expr& x, int bits) {
  const Format real(x);
  constexpr int kMantissaBits = 52;
  const Expr is_subnormal = Lt(x, real(std::numeric_limits<double>::min()));
  const Expr word = real.BitsOf(Select(is_subnormal, x * real(0x1p52), x));
  const Expr one = real.BitsOf(real(1));
  const Expr exponent =
      Shr(word + (one - real.BitsOf(real(1 / std::numbers::sqrt2))), kMantissaBits);
  const Expr f = real.FromBits(word - Shl(exponent, kMantissaBits) + one) - real(1);
  const Expr n =
      real.FromBits(exponent + real.BitsOf(real.Shifter())) -
      Select(is_subnormal, real.Shifter(real.bias() + kMantissaBits), real.Shifter(real.bias()));
  const Expr s = f / (f + real(2));
  const Expr z = s * s;
  const Expr tail = z * Series(z, 0.0295, bits - 5, [](int k) { return 2.0 / (2 * k + 3); });
  const auto [high, low] = Ln2(real);
  // 2s = f - s f, whose first term is exact.
  const Expr result = Fma(n, high, f + Fma(s, tail - f, n * low));
  const Expr special =
      Select(Eq(x, real(0)), real(-kInfinity), Select(Lt(x, real(0)), real(kNan), x));
  return Select(And(Lt(real(0), x), Lt(x, real(kInfinity))), result, special);
}

Expr Expm1(const Expr& x) {
  const Format real(x);
  // Half of 2^n is in range even where the result barely is.
  const Expr bounded = Clamp(x, real(-real.bits()), real((real.bias() + 1.2) * ln2));
  const auto [excess, exponent] = Exponential(bounded, real.bias() - 1, real.bits());
  const Expr half = real.PowerOfTwo(exponent);
  const Expr result = Fma(half, excess, half - real(0.5)) * real(2);
  return Select(Lt(Abs(x), real(std::ldexp(1, -real.bits()))), x, result);
}

// The second term makes up for what the sum 1 + x has lost.
Expr Log1p(const Expr& x) {
  const Format real(x);
  const Expr sum = x + real(1);
  const Expr lost =
      Select(And(Lt(real(0), sum), Lt(sum, real(kInfinity))), (x - (sum - real(1))) / sum, real(0));
  return Select(Eq(sum, real(1)), x, ir::Log(sum) + lost);
}

Expr Pow(const Expr& x, const Expr& y) {
  const Format real(x);
  // The exponent of a result that f32 can hold takes up 7 of these.
  constexpr int kBits = 34;
  const Expr power =
      Cast(x.dtype(), Exp(Cast(DType::kF64, y) * Log(Cast(DType::kF64, Abs(x)), kBits), kBits - 6));
  const Expr magnitude = Select(Or(Eq(y, real(0)), Eq(Abs(x), real(1))), real(1), power);
  const auto is_whole = [](const Expr& e) { return Eq(Make(ExprKind::kFloor, {e}), e); };
  const Expr has_no_root = And(And(Lt(x, real(0)), Lt(real(-kInfinity), x)), Not(is_whole(y)));
  const Expr is_odd = And(is_whole(y), Not(is_whole(y * real(0.5))));
  return Select(has_no_root, real(kNan), Select(is_odd, Odd(x, magnitude), magnitude));
}

Expansion Sin(const Expr& x) {
  const Quadrant quadrant(x);
  return {Odd(x, quadrant.Sine(0)), quadrant.holds};
}

Expansion Cos(const Expr& x) {
  const Quadrant quadrant(x);
  return {quadrant.Sine(1), quadrant.holds};
}

Expansion Tan(const Expr& x) {
  const auto [sin, cos, n, holds] = Quadrant(x);
  const Expr is_odd = Quadrant::IsOdd(n);
  return {Odd(x, Select(is_odd, -cos, sin) / Select(is_odd, sin, cos)), holds};
}

Expr Asin(const Expr& x) { return Odd(x, Angle(Abs(x), OtherSide(x))); }
Expr Atan(const Expr& x) { return Odd(x, Angle(Abs(x), Format(x)(1))); }

Expr Acos(const Expr& x) {
  const Format real(x);
  const Expr angle = Angle(OtherSide(x), Abs(x));
  return Select(Lt(x, real(0)), real(pi) - angle, angle);
}

Expansion Sinh(const Expr& x) {
  const Format real(x);
  const Expr e = Expm1(Abs(x));
  return {Odd(x, (e + e / (e + real(1))) * real(0.5)), HasExp(x)};
}

Expansion Cosh(const Expr& x) {
  const Format real(x);
  const Expr e = ir::Exp(Abs(x));
  return {Fma(e, real(0.5), real(0.5) / e), HasExp(x)};
}

Expr Tanh(const Expr& x) {
  const Format real(x);
  const Expr e = Expm1(Min(Abs(x), real(20)) * real(2));
  return Odd(x, e / (e + real(2)));
}

Expansion Asinh(const Expr& x) {
  const Expr one = Format(x)(1);
  return {Odd(x, Log1p(Abs(x) + x * x / (one + Sqrt(Fma(x, x, one))))), HasSquare(x)};
}

Expansion Acosh(const Expr& x) {
  const Format real(x);
  const Expr t = x - real(1);
  return {Select(Lt(t, real(0)), real(kNan), Log1p(t + Sqrt(t * (x + real(1))))), HasSquare(x)};
}

Expr Atanh(const Expr& x) {
  const Format real(x);
  return Odd(x, Log1p(Abs(x) * real(2) / (real(1) - Abs(x))) * real(0.5));
}

// A small quotient times either half of the divisor's bits is exact, and so are the differences.
Expansion Remainder(const Expr& x, const Expr& y) {
  const Expr a = Cast(DType::kF64, Abs(x));
  const Expr b = Cast(DType::kF64, Abs(y));
  const Format real(a);
  const Expr quotient = Make(ExprKind::kFloor, {a / b});
  const Expr high = real.FromBits(And(real.BitsOf(b), real.Word(int64_t{-1} << 27)));
  const Expr rest = (a - quotient * high) - quotient * (b - high);
  // The quotient may have been rounded up.
  const Expr result = Select(Lt(rest, real(0)), rest + b, rest);
  return {Odd(x, Cast(x.dtype(), result)), And(Lt(quotient, real(0x1p24)), Le(real(0), result))};
}

}  // namespace heddle::cpu::series
