#include "ir/analysis/contraction.h"

#include <algorithm>
#include <utility>

#include "ir/expr_walk.h"

namespace heddle::te {

using ir::ExprKind;

Operand Operand::Of(const Expr& e) {
  const Expr inner = Uncast(e);
  const Expr zero = ir::Constant(e.dtype(), 0);
  if (inner.is(ExprKind::kIf) && inner.operand(2) == ir::Constant(inner.dtype(), 0))
    return {inner.operand(0), Cast(e.dtype(), inner.operand(1)), zero};
  return {ir::Bool(true), e, zero};
}

Expr Operand::Narrowed(DType dtype) const {
  if (!value.is(ExprKind::kCast) || value.operand(0).dtype() != dtype) return {};
  return If(inside, value.operand(0), Cast(dtype, padding));
}

std::optional<Contraction> Contraction::Of(std::span<const Axis> axes, const Reduction& reduction) {
  const Expr& product = reduction.sources[0];
  if (reduction.combiner.AsSimple() != ExprKind::kAdd || !product.is(ExprKind::kMul))
    return std::nullopt;
  Contraction c = {.a = product.operand(0),
                   .b = product.operand(1),
                   .summed = reduction.axes,
                   .condition = reduction.condition,
                   .initial = reduction.initial.empty() ? Expr() : reduction.initial[0]};
  for (const Axis& axis : axes) {
    const bool in_a = Contains(c.a, axis.var);
    (in_a == Contains(c.b, axis.var) ? c.batch : in_a ? c.rows : c.columns).push_back(axis);
  }
  return c;
}

std::optional<Contraction> Contraction::Of(const Tensor& tensor) {
  return tensor.is_reduction() ? Of(tensor.axes(), Reduction::Of(tensor.body())) : std::nullopt;
}

std::optional<Contraction> Contraction::Within(std::span<const Axis> axes, const Expr& body) {
  const std::vector<Expr> found = Collect(body, ExprKind::kReduce);
  return found.empty() ? std::nullopt : Of(axes, Reduction::Of(found[0]));
}

Contraction Contraction::Transposed() const {
  Contraction other = *this;
  std::swap(other.a, other.b);
  std::swap(other.rows, other.columns);
  return other;
}

std::optional<Contraction> Contraction::WithWeightsLast(
    const absl::flat_hash_set<Tensor>& constants) const {
  const auto is_weight = [&](const Expr& operand) {
    const std::vector<Tensor> reads = Reads(operand);
    return !reads.empty() &&
           std::ranges::all_of(reads, [&](const Tensor& t) { return constants.contains(t); });
  };
  if (is_weight(a)) return Transposed();
  return is_weight(b) ? std::optional(*this) : std::nullopt;
}

bool Contraction::IsDense() const {
  std::vector<Axis> axes = batch;
  axes.insert(axes.end(), rows.begin(), rows.end());
  axes.insert(axes.end(), columns.begin(), columns.end());
  return condition == ir::Bool(true) && !summed.empty() && BoundsOfBox(summed, axes);
}

std::optional<Shape> BoundsOfBox(std::span<const Axis> axes, std::span<const Axis> others) {
  Shape bounds;
  for (const Axis& axis : axes) {
    const Expr& extent = axis.extent;
    if (axis.min != 0) return std::nullopt;
    if (ir::IsSizeExpr(extent)) {
      bounds.push_back(extent);
      continue;
    }
    const auto moves_it = [&](const Axis& other) { return Contains(extent, other.var); };
    if (!extent.is(ExprKind::kMin) || extent.node().touches_data ||
        std::ranges::any_of(axes, moves_it) || std::ranges::any_of(others, moves_it)) {
      return std::nullopt;
    }
    const auto bound = std::ranges::find_if(extent.operands(), ir::IsSizeExpr);
    if (bound == extent.operands().end()) return std::nullopt;
    bounds.push_back(*bound);
  }
  return bounds;
}

}  // namespace heddle::te
