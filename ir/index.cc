#include "ir/index.h"

#include <algorithm>

#include "ir/analysis/polynomial.h"
#include "ir/expr_walk.h"

namespace heddle::ir {

Axis MakeAxis(std::string name, const Expr& extent) { return {Var(std::move(name)), extent}; }

std::vector<Expr> Vars(std::span<const Axis> axes) {
  std::vector<Expr> vars;
  for (const Axis& axis : axes) vars.push_back(axis.var);
  return vars;
}

Shape Extents(std::span<const Axis> axes) {
  Shape extents;
  for (const Axis& axis : axes) extents.push_back(axis.extent);
  return extents;
}

Expr Simplify(const Expr& e) { return e.operands().empty() ? e : Simplifier().Simplify(e); }

bool CanProve(const Expr& condition) { return Simplifier().CanProve(condition); }

std::optional<Expr> Stride(const Expr& index, const Expr& var) {
  const auto [stride, rest] = Polynomial::Of(index).DivideBy({var});
  Expr result = stride.ToExpr();
  if (Contains(result, var) || Contains(rest.ToExpr(), var)) return std::nullopt;
  return result;
}

Expr FlattenIndex(std::span<const Expr> indices, std::span<const Expr> shape) {
  Expr position = 0;
  for (size_t i = 0; i < indices.size(); ++i) position = position * shape[i] + indices[i];
  return position;
}

std::vector<Expr> UnflattenIndex(const Expr& position, std::span<const Expr> shape) {
  std::vector<Expr> indices(shape.size());
  Expr rest = position;
  for (size_t i = shape.size(); i-- > 0;) {
    indices[i] = i == 0 ? rest : FloorMod(rest, shape[i]);
    rest = FloorDiv(rest, shape[i]);
  }
  return indices;
}

bool IsSizeExpr(const Expr& size) {
  const auto is_allowed = [](const Expr& e) {
    if (e.dtype() != DType::kI64 && e.dtype() != DType::kBool) return false;
    switch (e.kind()) {
      case ExprKind::kInt:
      case ExprKind::kSymbol:
        return true;
      case ExprKind::kNot:
      case ExprKind::kAnd:
      case ExprKind::kOr:
      case ExprKind::kXor:
        return e.dtype() == DType::kBool;
      case ExprKind::kShl:
      case ExprKind::kShr:
      case ExprKind::kFma:
        return false;
      default:
        return ArithmeticArity(e.kind()).has_value();
    }
  };
  if (size.node().touches_data || !is_allowed(size)) return false;
  return size.operands().empty() || std::ranges::all_of(PostOrder(size), is_allowed);
}

int64_t Estimate(const Expr& size) {
  constexpr int64_t kTypical = 64;
  if (const auto value = size.AsInt()) return *value;
  // A model that divides a size by much, as audio is cut into frames, is given larger ones.
  ExprMap quotients;
  for (const Expr& e : Collect(size, ExprKind::kFloorDiv)) {
    if (e.operand(1).AsInt() && IsSizeExpr(e)) quotients[e] = Max(e, kTypical / 2);
  }
  const Expr guess = Rewrite(Substitute(size, quotients), [&](const Expr& e) {
    return e.is(ExprKind::kSymbol) ? Expr(kTypical) : e.is(ExprKind::kVar) ? Expr(0) : e;
  });
  return std::max<int64_t>(guess.AsInt().value_or(kTypical), 1);
}

int64_t EstimatePoints(std::span<const Axis> axes) {
  return std::max<int64_t>(Estimate(Product(Extents(axes))), 1);
}

}  // namespace heddle::ir
