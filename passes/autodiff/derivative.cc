#include "passes/autodiff/derivative.h"

#include <algorithm>
#include <numbers>
#include <vector>

#include "absl/strings/str_cat.h"
#include "ir/expr_walk.h"

namespace heddle::autodiff {
namespace {

using ir::Expr;
using enum ir::ExprKind;

// The derivative of `e` by its operand number `side`, if a formula gives it.
Expr Slope(const Expr& e, int side) {
  const Expr& a = e.operands().front();
  const Expr& b = e.operands().back();
  const auto number = [&](double value) { return ir::Float(e.dtype(), value); };
  const Expr zero = number(0);
  const Expr one = number(1);
  switch (e.kind()) {  // clang-format off
    case kSqrt: return number(0.5) / e;
    case kExp: return e;
    case kExpm1: return Exp(a);
    case kLog: return one / a;
    case kLog1p: return one / (one + a);
    case kSigmoid: return e * (one - e);
    case kErf: return number(2 * std::numbers::inv_sqrtpi) * Exp(-(a * a));
    case kSin: return Make(kCos, {a});
    case kCos: return -Make(kSin, {a});
    case kTan: return one + e * e;
    case kAsin: return one / Sqrt(one - a * a);
    case kAcos: return number(-1) / Sqrt(one - a * a);
    case kAtan: return one / (one + a * a);
    case kSinh: return Make(kCosh, {a});
    case kCosh: return Make(kSinh, {a});
    case kTanh: return one - e * e;
    case kAsinh: return one / Sqrt(a * a + one);
    case kAcosh: return one / Sqrt(a * a - one);
    case kAtanh: return one / (one - a * a);
    case kNeg: return number(-1);
    case kAdd: return one;
    case kSub: return side == 0 ? one : number(-1);
    case kMul: return e.operand(1 - side);
    case kFma: return side == 2 ? one : e.operand(1 - side);
    case kDiv: return side == 0 ? one / b : -(e / b);
    case kRem: return side == 0 ? one : Make(kRound, {(e - a) / b});
    // clang-format on
    case kPow:
      // The tests keep 0 * infinity out of x to the 0, and of 0 to the y.
      return side == 0 ? Select(Eq(b, zero), zero, b * Make(kPow, {a, b - one}))
                       : Select(Eq(a, zero), zero, e * Log(a));
    default:
      return {};
  }
}

// Whether a min or max takes its second operand. Comparing with the result says the same, and
// spares keeping that operand, but only if the first would not be rounded differently a second
// time.
Expr TakesSecond(const Expr& e) {
  const Expr& first = e.operand(0);
  const Expr& other = first.is(kRead) || first.is(kFloat) ? e : e.operand(1);
  return e.is(kMax) ? Lt(first, other) : Lt(other, first);
}

// The derivative of `e`, given its operands', of which at least one is defined.
absl::StatusOr<Expr> Chain(const Expr& e, std::span<const Expr> d) {
  const auto of = [&](int side) { return OrZero(d[side], e.dtype()); };
  const auto no_rule = [&] {
    return absl::UnimplementedError(absl::StrCat(ir::Name(e.kind()), " has no derivative"));
  };
  // What is done to a float's bits is rarely a step function, so zero would be a wrong answer.
  if (e.is(kBitcast)) return no_rule();
  if (!IsFloat(e.dtype())) return Expr();
  switch (e.kind()) {  // clang-format off
    case kFloor: case kCeil: case kRound: return Expr();
    case kCast: return Cast(e.dtype(), d[0]);
    case kAbs: return d[0] * Select(Lt(e.operand(0), ir::Float(e.dtype(), 0)), ir::Float(e.dtype(), -1),
                                    ir::Float(e.dtype(), 1));
    // Where the second operand is taken it is the result, and so need not be kept either.
    case kMin: case kMax: return Select(TakesSecond(e), Substitute(of(1), {{e.operand(1), e}}), of(0));
    case kSelect: case kIf: return Make(e.kind(), {e.operand(0), of(1), of(2)});
    default: break;
  }  // clang-format on
  Expr sum;
  for (int side = 0; side < std::ssize(d); ++side) {
    if (!d[side]) continue;
    const Expr slope = Slope(e, side);
    if (!slope) return no_rule();
    sum = sum ? sum + d[side] * slope : d[side] * slope;
  }
  return sum;
}

}  // namespace

absl::StatusOr<Expr> Derivative(const Expr& e, absl::FunctionRef<Expr(const Expr&)> seed) {
  ir::ExprMap derivatives;
  for (const Expr& part : ir::PostOrder(e)) {
    std::vector<Expr> operands;
    for (const Expr& operand : part.operands()) operands.push_back(derivatives.at(operand));
    Expr& derivative = derivatives[part];
    if (part.is(kRead) || part.is(kVar)) {
      if (IsFloat(part.dtype())) derivative = seed(part);
    } else if (std::ranges::count(operands, Expr()) < std::ssize(operands)) {
      const absl::StatusOr<Expr> chained = Chain(part, operands);
      if (!chained.ok()) return chained;
      derivative = *chained;
    }
  }
  return derivatives.at(e);
}

}  // namespace heddle::autodiff
