#include "targets/llvm/halves.h"

#include <cmath>
#include <vector>

#include "ir/kernel/words.h"

namespace heddle::cpu {
namespace {

using ir::Expr;
using ir::ExprKind;

// f16 has this many fewer bits of mantissa than f32, and an exponent whose bias is this much less.
constexpr int kFewerBits = 13;
constexpr int kLessBias = 112 << 23;

// Drops the low `count` bits, rounding to even.
Expr RoundOff(const Expr& bits, int count) {
  return Shr(bits + I32((1 << (count - 1)) - 1) + And(Shr(bits, count), I32(1)), count);
}

Expr Widen(const Expr& x) {
  const Expr code = Cast(DType::kI32, Bitcast(DType::kU16, x));
  if (x.dtype() == DType::kBF16) return Bitcast(DType::kF32, Shl(code, 16));
  const Expr size = And(code, I32(0x7fff));
  const Expr normal =
      Shl(size, kFewerBits) + Select(Lt(size, I32(0x7c00)), I32(kLessBias), I32(2 * kLessBias));
  const Expr subnormal = Bits(Cast(DType::kF32, size) * F32(std::ldexp(1, -24)));
  return Bitcast(DType::kF32,
                 Or(Select(Lt(size, I32(0x400)), subnormal, normal), Shl(code - size, 16)));
}

Expr Narrow(DType dtype, const Expr& x) {
  Expr code = RoundOff(Bits(x), 16);
  if (dtype == DType::kF16) {
    const Expr size = Abs(x);
    const Expr normal = Min(RoundOff(Bits(size) - I32(kLessBias), kFewerBits), I32(0x7c00));
    // The last place of a half is the space between f16's subnormals, so adding one rounds to them.
    const Expr subnormal = Bits(size + F32(0.5)) - Bits(F32(0.5));
    code = Or(Select(Lt(size, F32(std::ldexp(1, -14))), subnormal, normal),
              And(Shr(Bits(x), 16), I32(0x8000)));
  }
  constexpr int kNan = 0x7fff;  // In both types.
  return Bitcast(dtype, Cast(DType::kU16, Select(Eq(x, x), code, I32(kNan))));
}

}  // namespace

std::optional<Expr> ExpandHalves(const Expr& e, bool converts_f16) {
  if (!ir::ArithmeticArity(e.kind()) || e.is(ExprKind::kBitcast) || e.is(ExprKind::kSelect) ||
      e.is(ExprKind::kIf)) {
    return std::nullopt;
  }
  const Expr& x = e.operand(0);
  if (!IsHalf(e.dtype()) && !IsHalf(x.dtype())) return std::nullopt;
  if (!e.is(ExprKind::kCast)) {
    std::vector<Expr> wide;
    for (const Expr& operand : e.operands()) wide.push_back(Cast(DType::kF32, operand));
    return Cast(e.dtype(), Make(e.kind(), std::move(wide)));
  }
  if (e.dtype() != DType::kF32 && x.dtype() != DType::kF32)
    return Cast(e.dtype(), Cast(DType::kF32, x));
  if (converts_f16 && (e.dtype() == DType::kF16 || x.dtype() == DType::kF16)) return std::nullopt;
  return IsHalf(x.dtype()) ? Widen(x) : Narrow(e.dtype(), x);
}

}  // namespace heddle::cpu
