#include "passes/common/expansions.h"

#include "ir/expr_walk.h"

namespace heddle::passes {
namespace {

using ir::Expr;
using ir::ExprKind;

// Under 2, so that a 16-bit tensor is one even beside a few scalars.
constexpr double kLeastGrowth = 1.5;
constexpr int kMostOperations = 8;

}  // namespace

Footprint Stored(DType dtype, const ir::Shape& shape) {
  return {static_cast<double>(ir::Estimate(ir::Product(shape))) * BitWidth(dtype) / 8};
}

bool IsCostly(const Expr& e) {
  return ir::IsMathFunction(e.kind()) || e.is(ExprKind::kDiv) || e.is(ExprKind::kRem);
}

Footprint Expansions::Of(const te::Tensor& tensor) {
  const auto [known, fresh] = known_.try_emplace(tensor, Stored(tensor.dtype(), tensor.shape()));
  const Footprint stored = known->second;
  if (!fresh || tensor.is_placeholder() || tensor.is_reduction()) return stored;

  Footprint recomputed = {.is_expansion = true};
  for (const Expr& e : ir::PostOrder(tensor.body())) {
    if (!e.node().touches_data) continue;
    if (IsCostly(e) || e.is(ExprKind::kFail) || e.is(ExprKind::kIf)) return stored;
    const Footprint part =
        e.is(ExprKind::kRead) ? Of(te::Tensor::ReadBy(e)) : Footprint{.operations = 1};
    recomputed.bytes += part.bytes;
    recomputed.operations += part.operations;
  }
  if (recomputed.bytes * kLeastGrowth > stored.bytes || recomputed.operations > kMostOperations)
    return stored;
  return known_[tensor] = recomputed;
}

}  // namespace heddle::passes
