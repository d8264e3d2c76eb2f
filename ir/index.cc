#include "ir/index.h"

#include <algorithm>

#include "ir/analysis/polynomial.h"
#include "ir/expr_walk.h"

namespace heddle::ir {

namespace {

constexpr int64_t kTypical = 64;

// `size` where each symbol is what `pick` takes from its hint, or else from `otherwise`.
int64_t Guess(const Expr& size, SizeHint otherwise, int64_t (*pick)(const SizeHint&)) {
  const Expr guess = Rewrite(size, [&](const Expr& e) -> Expr {
    if (e.is(ExprKind::kSymbol)) return pick(HintOf(e).value_or(otherwise));
    return e.is(ExprKind::kVar) ? 0 : e;
  });
  return guess.AsInt().value_or(kTypical);
}

}  // namespace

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

bool IsSizeExpr(const Expr& size) { return size.node().is_size; }

int64_t Estimate(const Expr& size) {
  if (const auto value = size.AsInt()) return *value;
  const auto has_hint = [](const Expr& e) { return HintOf(e).has_value(); };
  // A model that divides a size by much, as audio is cut into frames, is given larger ones.
  ExprMap quotients;
  for (const Expr& e : Collect(size, ExprKind::kFloorDiv)) {
    if (e.operand(1).AsInt() && IsSizeExpr(e) && std::ranges::none_of(PostOrder(e), has_hint))
      quotients[e] = Max(e, kTypical / 2);
  }
  const auto middle = [](const SizeHint& hint) { return (hint.least + hint.most + 1) / 2; };
  return std::max<int64_t>(Guess(Substitute(size, quotients), {kTypical, kTypical}, middle), 1);
}

SizeHint EstimateRange(const Expr& size) {
  constexpr SizeHint kAnySize = {1, 1'000'000};
  const int64_t low = Guess(size, kAnySize, [](const SizeHint& hint) { return hint.least; });
  const int64_t high = Guess(size, kAnySize, [](const SizeHint& hint) { return hint.most; });
  // A product of many sizes may have wrapped.
  return {low, high < low ? INT64_MAX : high};
}

int64_t EstimatePoints(std::span<const Axis> axes) {
  return std::max<int64_t>(Estimate(Product(Extents(axes))), 1);
}

}  // namespace heddle::ir
