#include "targets/llvm/codes.h"

#include <cmath>

#include "ir/kernel/words.h"

namespace heddle::cpu {
namespace {

using ir::Expr;
using ir::ExprKind;

// Adding this rounds a small float to a whole number, which is then in the low bits of the sum.
constexpr double kShifter = 0x1.8p23;

std::optional<double> ZeroPoint(const Expr& e) {
  const std::optional<double> value = (e.is(ExprKind::kBroadcast) ? e.operand(0) : e).AsFloat();
  return value && std::fabs(*value) <= 256 && *value == std::round(*value) ? value : std::nullopt;
}

struct Code {
  Expr shifted;  // kShifter, plus the code, less `zero`.
  double zero;
};

std::optional<Code> MatchCode(const Expr& e) {
  const std::optional<Rounding> rounding = Rounding::Of(e);
  if (!rounding) return std::nullopt;
  auto [x, zero] = *rounding;
  const double least = static_cast<double>(*ir::Lowest(e.dtype()).AsInt()) - zero;
  // The code of NaN is 0.
  if (IsSigned(e.dtype())) x = Select(Eq(x, x), x, F32(-zero));
  x = Select(Lt(F32(least), x), x, F32(least));
  x = Select(Lt(x, F32(least + 255)), x, F32(least + 255));
  return Code{x + F32(kShifter), zero};
}

std::optional<Expr> Widened(const Expr& e, double less) {
  if (!e.is(ExprKind::kCast) || e.dtype() != DType::kF32) return std::nullopt;
  const std::optional<Code> code = MatchCode(e.operand(0));
  return code ? std::optional(code->shifted - F32(kShifter - code->zero + less)) : std::nullopt;
}

}  // namespace

std::optional<Rounding> Rounding::Of(const Expr& cast) {
  if (!cast.is(ExprKind::kCast) || (cast.dtype() != DType::kU8 && cast.dtype() != DType::kI8) ||
      cast.operand(0).dtype() != DType::kF32) {
    return std::nullopt;
  }
  const bool is_shifted = cast.operand(0).is(ExprKind::kAdd);
  const Expr& rounded = is_shifted ? cast.operand(0).operand(0) : cast.operand(0);
  const std::optional<double> zero = is_shifted ? ZeroPoint(cast.operand(0).operand(1)) : 0;
  if (!zero || !rounded.is(ExprKind::kRound)) return std::nullopt;
  return Rounding{rounded.operand(0), *zero};
}

std::optional<Expr> ExpandCodes(const Expr& e) {
  if (const std::optional<Code> code = MatchCode(e))
    return Cast(e.dtype(), Bits(code->shifted) + I32(static_cast<int64_t>(code->zero)));
  if (!e.is(ExprKind::kSub)) return Widened(e, 0);
  const std::optional<double> zero = ZeroPoint(e.operand(1));
  return zero ? Widened(e.operand(0), *zero) : std::nullopt;
}

}  // namespace heddle::cpu
