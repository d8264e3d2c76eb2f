#include "targets/schedule/block_bounds.h"

#include <algorithm>
#include <cmath>

namespace heddle::schedule {
namespace {

using enum ExprKind;
using Interval = BlockBounds::Interval;

// Min and Max keep NaN, so this does too.
Interval Hull(const Interval& a, const Interval& b) {
  return {Min(a.low, b.low), Max(a.high, b.high)};
}

// For an operation that never turns back as either operand rises.
Interval AtCorners(ExprKind kind, const Interval& a, const Interval& b) {
  const auto at = [&](const Expr& x, const Expr& y) {
    const Expr value = Make(kind, {x, y});
    return Interval{value, value};
  };
  return Hull(Hull(at(a.low, b.low), at(a.low, b.high)),
              Hull(at(a.high, b.low), at(a.high, b.high)));
}

Interval Unless(const Expr& may_be_nan, const Interval& x) {
  const Expr nan = ir::Float(x.low.dtype(), NAN);
  return {Select(may_be_nan, nan, x.low), Select(may_be_nan, nan, x.high)};
}

Expr HasZero(const Interval& x) {
  const Expr zero = ir::Constant(x.low.dtype(), 0);
  return And(Le(x.low, zero), Le(zero, x.high));
}

Expr HasInfinity(const Interval& x) {
  return Or(Eq(x.low, ir::Lowest(x.low.dtype())), Eq(x.high, ir::Highest(x.low.dtype())));
}

// The bounds of `e`, given those of its operands. Integers may wrap, so their arithmetic has none.
std::optional<Interval> Combine(const Expr& e, std::span<const Interval> x) {
  const Interval& a = x.front();
  const Interval& b = x.back();
  const auto rising = [&] { return Interval{WithOperands(e, {a.low}), WithOperands(e, {a.high})}; };
  const bool is_float = IsFloat(e.dtype()) && !IsNarrow(e.dtype());
  const bool is_bool = e.dtype() == DType::kBool;
  switch (e.kind()) {
    case kSelect: {
      const Interval either = Hull(x[1], b);
      const auto pick = [&](Expr Interval::* end) {
        return Select(a.low, x[1].*end, Select(a.high, either.*end, b.*end));
      };
      return Interval{pick(&Interval::low), pick(&Interval::high)};
    }
    case kLt:
    case kLe:  // With NaN, it is not sure to hold, and may.
      return Interval{Make(e.kind(), {a.high, b.low}),
                      Not(Make(e.is(kLt) ? kLe : kLt, {b.high, a.low}))};
    case kMin:
    case kMax:
      return Interval{Make(e.kind(), {a.low, b.low}), Make(e.kind(), {a.high, b.high})};
    case kAnd:
    case kOr:
      if (!is_bool) break;
      return Interval{Make(e.kind(), {a.low, b.low}), Make(e.kind(), {a.high, b.high})};
    case kNot:
      if (!is_bool) break;
      return Interval{Not(a.high), Not(a.low)};
    default:
      break;
  }
  if (!is_float) return std::nullopt;
  switch (e.kind()) {  // clang-format off
    case kCast: case kTanh: case kExp: case kSigmoid: return rising();
    case kNeg: return Interval{-a.high, -a.low};
    case kAdd: case kSub: return AtCorners(e.kind(), a, b);
    case kMul: return Unless(Or(And(HasZero(a), HasInfinity(b)), And(HasInfinity(a), HasZero(b))),
                             AtCorners(kMul, a, b));
    case kDiv: return Unless(HasZero(b), AtCorners(kDiv, a, b));
    default: return std::nullopt;
  }  // clang-format on
}

}  // namespace

std::optional<Interval> BlockBounds::Of(const Expr& e) {
  if (const auto known = known_.find(e); known != known_.end()) return known->second;
  const std::optional<Interval> bounds = Build(e);
  return known_[e] = bounds;
}

std::optional<Interval> BlockBounds::Build(const Expr& e) {
  if (e.is(kReduce)) return OfSum(e);
  if (std::optional<Interval> bounds = OfIndex(e)) return bounds;
  const bool reduces = Contains(e, kReduce);
  const size_t axes = AxesIn(e, block_).size();
  if (!reduces && axes == 0) return Interval{e, e};
  // To measure what varies along just one axis is cheap, and exact.
  if (ir::ArithmeticArity(e.kind()) && !e.is(kIf) && (reduces || axes > 1)) {
    std::vector<Interval> operands;
    for (const Expr& operand : e.operands()) {
      const std::optional<Interval> bounds = Of(operand);
      if (!bounds) return std::nullopt;
      operands.push_back(*bounds);
    }
    if (std::optional<Interval> bounds = Combine(e, operands)) return bounds;
  }
  if (reduces) return std::nullopt;
  return Interval{Extreme(kMin, e), Extreme(kMax, e)};
}

std::optional<Interval> BlockBounds::OfIndex(const Expr& index) const {
  if (index.dtype() != DType::kI64 || index.node().touches_data) return std::nullopt;
  ExprMap lowest;
  ExprMap highest;
  for (const Axis& axis : block_) {
    const std::optional<int64_t> stride = ir::Stride(index, axis.var).value_or(axis.var).AsInt();
    if (!stride) return std::nullopt;
    (*stride < 0 ? highest : lowest)[axis.var] = 0;
    (*stride < 0 ? lowest : highest)[axis.var] = axis.extent - 1;
  }
  return Interval{Substitute(index, lowest), Substitute(index, highest)};
}

std::optional<Interval> BlockBounds::OfSum(const Expr& reduce) {
  const std::optional<te::Contraction> c = te::Contraction::Within(block_, reduce);
  if (!c || !c->IsDense() || c->initial || !IsFloat(reduce.dtype())) return std::nullopt;
  // The factor of 2 is for rounding.
  const Expr most = Magnitude(c->a, c->summed) * Magnitude(c->b, c->summed) *
                    Cast(reduce.dtype(), c->Depth() * 2);
  return Unless(Not(Lt(most, ir::Highest(most.dtype()))), {-most, most});
}

// Magnitudes are in the order of their bits, with NaN last, and integers are quicker to compare.
Expr BlockBounds::Magnitude(const Expr& e, std::span<const Axis> more) {
  const int width = BitWidth(e.dtype());
  const DType bits = width == 64 ? DType::kU64 : width == 32 ? DType::kU32 : DType::kU16;
  return Bitcast(e.dtype(), Extreme(kMax, Bitcast(bits, Abs(e)), more));
}

Expr BlockBounds::Extreme(ExprKind kind, const Expr& e, std::span<const Axis> more) {
  std::vector<Axis> axes = AxesIn(e, block_);
  axes.insert(axes.end(), more.begin(), more.end());
  return measures_.emplace_back(ir::Var("extreme", e.dtype()), te::Reduce(kind, e, axes)).var;
}

std::vector<BlockBounds::Measure> BlockBounds::MeasuresIn(const Expr& e) const {
  std::vector<Measure> used = measures_;
  std::erase_if(used, [&](const Measure& measure) { return !Contains(e, measure.var); });
  return used;
}

}  // namespace heddle::schedule
