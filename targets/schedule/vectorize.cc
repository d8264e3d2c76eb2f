#include "targets/schedule/vectorize.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "ir/analysis/polynomial.h"
#include "ir/index.h"
#include "ir/kernel/loop.h"

namespace heddle::schedule {

using ir::Expr;
using ir::ExprKind;

Vectorizer::Vectorizer(Expr lane, int lanes, Expr mask, ir::ExprMap vectors)
    : lane_(std::move(lane)), lanes_(lanes), mask_(std::move(mask)), vectors_(std::move(vectors)) {
  vectors_[lane_] = loop::Ramp(0, 1, lanes);
}

Expr Vectorizer::Vectorize(const Expr& e, Expr guard) {
  if (const auto it = vectors_.find(e); it != vectors_.end()) return it->second;
  if (!e.node().touches_data) guard = ir::Bool(true);
  if (const auto it = done_.find({e, guard}); it != done_.end()) return it->second;
  const Expr result = Build(e, guard);
  return done_[{e, guard}] = result;
}

Expr Vectorizer::VectorizeIndex(const Expr& index, const Expr& guard) {
  const std::optional<Expr> stride = ir::Stride(index, lane_);
  if (stride == 0) return Vectorize(index, guard);
  if (!stride) {
    const Expr own = TermsIn(index, lane_);
    const Expr shared = (ir::Polynomial::Of(index) - ir::Polynomial::Of(own)).ToExpr();
    return Vectorize(own, guard) + Vectorize(shared, guard);
  }
  return loop::Ramp(Vectorize(Substitute(index, {{lane_, 0}}), guard), Vectorize(*stride, guard),
                    lanes_);
}

Expr Vectorizer::AnyLane(const Expr& guard) const {
  // What all lanes agree on is as safe in a masked lane as in any other, unless there is no other.
  return guard.lanes() == 1 && lanes_ > 1 ? guard : loop::Any(And(guard, mask_));
}

Expr Vectorizer::Load(const Expr& buffer, const Expr& index, const Expr& guard) const {
  // A dimension that may broadcast has a stride of 0 or 1. Either is far cheaper than a gather.
  if (index.is(ExprKind::kRamp) && index.operand(1).is(ExprKind::kSelect)) {
    const Expr& stride = index.operand(1);
    const auto load = [&](int branch, const Expr& taken) {
      return Load(buffer, loop::Ramp(index.operand(0), stride.operand(branch), lanes_),
                  And(guard, taken));
    };
    return Select(stride.operand(0), load(1, stride.operand(0)), load(2, Not(stride.operand(0))));
  }
  if (index.is(ExprKind::kRamp) && index.operand(1) == 0)
    return Load(buffer, index.operand(0), guard);
  return loop::Load(buffer, index, index.lanes() == 1 ? AnyLane(guard) : And(guard, mask_));
}

std::optional<Expr> Vectorizer::Blend(const Expr& load, const Expr& guard) {
  const Expr& index = load.operand(1);
  if (lanes_ <= 2 || mask_ != ir::Bool(true) || guard.lanes() > 1 || ir::Stride(index, lane_))
    return std::nullopt;
  const auto narrow = [](int lane) { return ir::Int(DType::kI32, lane); };
  Expr blended;
  Expr last;
  for (int lane = 0, runs = 0; lane < lanes_; ++lane) {
    const Expr element = Substitute(load, {{lane_, lane}});
    if (element == std::exchange(last, element)) continue;
    if (++runs > std::min(kMostBlendedLoads, lanes_ / 2)) return std::nullopt;
    const Expr value = Vectorize(element, guard);
    blended =
        blended ? Select(Lt(loop::Ramp(narrow(0), narrow(1), lanes_), narrow(lane)), blended, value)
                : value;
  }
  return blended;
}

// Lanes of i64 would take two registers. Only a scalar needs that width, and those of a tile's
// vectors differ by constants, so they share it.
std::optional<Expr> Vectorizer::CompareNarrowly(const Expr& e) const {
  constexpr int kFewestLanes = 8;
  constexpr int64_t kNear = 1 << 20;
  if (lanes_ < kFewestLanes || (!e.is(ExprKind::kLt) && !e.is(ExprKind::kLe)) ||
      e.node().touches_data || e.operand(0).dtype() != DType::kI64 || vectors_.size() > 1) {
    return std::nullopt;
  }
  // These could be so large that the difference wraps.
  if (std::ranges::any_of(ir::PostOrder(e), ir::IsSignedSymbol)) return std::nullopt;
  const Expr gap = e.operand(0) - e.operand(1);
  const int64_t stride = ir::Stride(gap, lane_).value_or(0).AsInt().value_or(0);
  const ir::Polynomial first = ir::Polynomial::Of(Substitute(gap, {{lane_, 0}}));
  const int64_t constant = first.terms().contains({}) ? first.terms().at({}) : 0;
  const auto is_far = [](int64_t x) { return x < -kNear || x > kNear; };
  if (stride == 0 || is_far(stride) || is_far(constant)) return std::nullopt;
  const auto narrow = [](const Expr& x) { return Cast(DType::kI32, x); };
  const Expr bound = Clamp((-(first - constant)).ToExpr(), INT32_MIN, INT32_MAX);
  return Make(e.kind(), {loop::Ramp(narrow(constant), narrow(stride), lanes_), narrow(bound)});
}

Expr Vectorizer::Build(const Expr& e, const Expr& guard) {
  if (const std::optional<Expr> narrow = CompareNarrowly(e)) return *narrow;
  switch (e.kind()) {
    case ExprKind::kLoad: {
      if (const std::optional<Expr> blended = Blend(e, guard)) return *blended;
      const Expr index = VectorizeIndex(e.operand(1), guard);
      return Load(e.operand(0), index, guard);
    }
    case ExprKind::kFail:
      return loop::FailIf(e, AnyLane(guard));
    case ExprKind::kIf: {
      const Expr condition = Vectorize(e.operand(0), guard);
      Expr taken = Vectorize(e.operand(1), And(guard, condition));
      const Expr otherwise = Vectorize(e.operand(2), And(guard, Not(condition)));
      // A load is zero already in the lanes that its predicate turns off.
      if (e.operand(1).is(ExprKind::kLoad) && taken.lanes() >= condition.lanes() &&
          otherwise == ir::Constant(e.dtype(), 0)) {
        return taken;
      }
      return Select(condition, taken, otherwise);
    }
    default: {
      std::vector<Expr> operands;
      for (const Expr& operand : e.operands()) operands.push_back(Vectorize(operand, guard));
      return WithOperands(e, std::move(operands));
    }
  }
}

Expr TermsIn(const Expr& index, const Expr& var) {
  const ir::Polynomial all = ir::Polynomial::Of(index);
  ir::Polynomial own;
  for (const auto& [atoms, coefficient] : all.terms()) {
    if (std::ranges::any_of(atoms, [&](const Expr& atom) { return Contains(atom, var); }))
      own += ir::Polynomial(atoms, coefficient);
  }
  return own.ToExpr();
}

std::vector<Expr> Transposed(std::vector<Expr> vectors) {
  for (int run = 1; run < std::ssize(vectors); run *= 2) {
    for (int i = 0; i < std::ssize(vectors); ++i) {
      if (i & run) continue;
      Expr& a = vectors[i];
      Expr& b = vectors[i + run];
      std::tie(a, b) = std::pair(loop::Zip(a, b, run, false), loop::Zip(a, b, run, true));
    }
  }
  return vectors;
}

}  // namespace heddle::schedule
