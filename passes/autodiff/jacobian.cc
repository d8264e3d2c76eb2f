#include "passes/autodiff/jacobian.h"

#include <algorithm>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "ir/ops/arg_combiner.h"
#include "ir/transforms/te_rewrite.h"
#include "passes/autodiff/derivative.h"

namespace heddle::autodiff {
namespace {

using ir::Axis;
using ir::Expr;
using ir::ExprKind;
using Exprs = std::vector<Expr>;

// The derivatives of a reduction's sources and initial values, by component. Zero is undefined.
struct Seeds {
  Exprs sources;
  Exprs initial;
};

Expr Indicator(DType dtype, const Expr& condition) {
  return Select(condition, ir::Float(dtype, 1), ir::Float(dtype, 0));
}

Expr AllEqual(std::span<const Expr> a, std::span<const Expr> b) {
  Expr equal = ir::Bool(true);
  for (size_t i = 0; i < a.size(); ++i) equal = And(equal, Eq(a[i], b[i]));
  return equal;
}

// One component of `r`, without the components that it does not depend on.
Expr Pruned(const te::Reduction& r, int component) {
  const te::Combiner& c = r.combiner;
  std::vector<int> kept = {component};
  for (size_t next = 0; next < kept.size(); ++next) {
    const Expr& result = c.results[kept[next]];
    for (int i = 0; i < std::ssize(c.results); ++i) {
      if (std::ranges::count(kept, i) == 0 &&
          (Contains(result, c.lhs[i]) || Contains(result, c.rhs[i]))) {
        kept.push_back(i);
      }
    }
  }
  const auto pick = [&](const Exprs& all) {
    Exprs picked;
    for (size_t i = 0; i < kept.size() && !all.empty(); ++i) picked.push_back(all[kept[i]]);
    return picked;
  };
  return te::Reduction{{pick(c.lhs), pick(c.rhs), pick(c.results), pick(c.identities)},
                       r.axes,
                       pick(r.sources),
                       r.condition,
                       pick(r.initial)}
      .Component(0);
}

// Differentiates a component of `r` through its combiner: derivatives travel beside the values,
// and both are updated from the previous state.
absl::StatusOr<Expr> Carry(te::Reduction r, int component, const Seeds& seeds) {
  te::Combiner& c = r.combiner;
  const int width = static_cast<int>(c.results.size());
  ir::ExprMap carried;
  for (int i = 0; i < width; ++i) {
    const DType dtype = r.sources[i].dtype();
    c.lhs.push_back(carried[c.lhs[i]] = ir::Var("da", dtype));
    c.rhs.push_back(carried[c.rhs[i]] = ir::Var("db", dtype));
    c.identities.push_back(ir::Constant(dtype, 0));
    r.sources.push_back(OrZero(seeds.sources[i], dtype));
    if (!r.initial.empty()) r.initial.push_back(OrZero(seeds.initial[i], dtype));
  }
  for (int i = 0; i < width; ++i) {
    ABSL_ASSIGN_OR_RETURN(const Expr derivative,
                          Derivative(c.results[i], [&](const Expr& e) { return carried[e]; }));
    c.results.push_back(OrZero(derivative, r.sources[i].dtype()));
  }
  return Pruned(r, width + component);
}

// How much each source and initial value of a reducing tensor counts in its result: the derivative
// by it, at the reduction's current point.
class Weights {
 public:
  explicit Weights(const te::Tensor& y)
      : y_(y), r_(te::Reduction::Of(y.body())), kind_(r_.combiner.AsSimple()) {
    for (const Axis& axis : r_.axes) point_.push_back(axis.var - axis.min);
  }

  // Weights are tensors over the reduction's axes, and so need those to be a box.
  bool Exist() const {
    return kind_ == ExprKind::kAdd || std::ranges::all_of(r_.axes, ir::IsSizeExpr, &Axis::extent);
  }

  // Multiplies `derivative`, which is of a source or else of an initial value, by its weight.
  absl::StatusOr<Expr> Apply(const Expr& derivative, int component, bool of_source) {
    if (kind_ == ExprKind::kAdd) return derivative;
    if (kind_ == ExprKind::kMin || kind_ == ExprKind::kMax) {
      return Select(Eq(Winner(), of_source ? Position() : kInitialPosition), derivative,
                    ir::Float(y_.dtype(), 0));
    }
    std::vector<Axis> axes = y_.axes();
    Exprs indices = ir::Vars(axes);
    Seeds unit = {Exprs(r_.sources.size()), Exprs(r_.sources.size())};
    if (of_source) {
      for (const Axis& axis : r_.axes) axes.push_back(ir::MakeAxis("term", axis.extent));
      const Exprs term = ir::Vars(std::span(axes).subspan(indices.size()));
      unit.sources[component] = Indicator(derivative.dtype(), AllEqual(point_, term));
      indices.insert(indices.end(), point_.begin(), point_.end());
    } else {
      unit.initial[component] = ir::Float(derivative.dtype(), 1);
    }
    ABSL_ASSIGN_OR_RETURN(const Expr body, Carry(r_, te::Reduction::ComponentOf(y_.body()), unit));
    ABSL_ASSIGN_OR_RETURN(const te::Tensor weights, te::BuildTensor("weights", axes, body));
    return Cast(y_.dtype(), derivative) * weights(indices);
  }

 private:
  static constexpr int kInitialPosition = -1;

  Expr Position() const { return ir::FlattenIndex(point_, ir::Extents(r_.axes)); }

  // The position of the first term that equals a minimum or maximum.
  Expr Winner() {
    if (winner_) return winner_;
    te::Reduction arg = r_;
    arg.combiner = te::ArgCombiner(*kind_, y_.dtype(), /*last=*/false);
    arg.sources.push_back(Position());
    if (!arg.initial.empty()) arg.initial.emplace_back(kInitialPosition);
    const te::Tensor winners = te::BuildTensor("winner", y_.axes(), arg.Component(1)).value();
    return winner_ = winners(ir::Vars(y_.axes()));
  }

  te::Tensor y_;
  te::Reduction r_;
  std::optional<ExprKind> kind_;
  Exprs point_;  // The reduction's axes, counted from zero.
  Expr winner_;
};

absl::StatusOr<Expr> OfReduction(const te::Tensor& y, absl::FunctionRef<Expr(const Expr&)> seed) {
  const te::Reduction r = te::Reduction::Of(y.body());
  const int width = static_cast<int>(r.sources.size());
  Seeds seeds = {Exprs(width), Exprs(width)};
  for (int i = 0; i < width; ++i) {
    ABSL_ASSIGN_OR_RETURN(seeds.sources[i], Derivative(r.sources[i], seed));
    if (r.initial.empty()) continue;
    ABSL_ASSIGN_OR_RETURN(seeds.initial[i], Derivative(r.initial[i], seed));
  }
  Weights weights(y);
  if (!weights.Exist()) return Carry(r, te::Reduction::ComponentOf(y.body()), seeds);

  const auto weighted_sum = [&](const Exprs& derivatives, bool of_source) -> absl::StatusOr<Expr> {
    Expr sum;
    for (int i = 0; i < width; ++i) {
      if (!derivatives[i]) continue;
      ABSL_ASSIGN_OR_RETURN(const Expr term, weights.Apply(derivatives[i], i, of_source));
      sum = sum ? sum + term : term;
    }
    return OrZero(sum, y.dtype());
  };
  te::Reduction sum = {te::Combiner::Of(ExprKind::kAdd, y.dtype()), r.axes, {}, r.condition};
  ABSL_ASSIGN_OR_RETURN(sum.sources.emplace_back(), weighted_sum(seeds.sources, true));
  if (!r.initial.empty()) {
    ABSL_ASSIGN_OR_RETURN(sum.initial.emplace_back(), weighted_sum(seeds.initial, false));
  }
  return sum.Component(0);
}

}  // namespace

absl::StatusOr<te::Tensor> Jacobian(const te::Tensor& y, const te::Tensor& x) {
  if (y.is_placeholder() || std::ranges::count(te::Reads(y.body()), x) == 0) {
    return absl::InvalidArgumentError(absl::StrCat(y.name(), " does not read ", x.name()));
  }
  if (!IsFloat(y.dtype()) || !IsFloat(x.dtype())) {
    return absl::InvalidArgumentError(
        absl::StrCat(y.name(), " and ", x.name(), " must both hold floats"));
  }
  std::vector<Axis> axes = y.axes();
  for (const Expr& extent : x.shape()) axes.push_back(ir::MakeAxis("p", extent));
  const Exprs element = ir::Vars(std::span(axes).subspan(y.rank()));
  const auto seed = [&](const Expr& e) {
    const bool reads_x = e.is(ExprKind::kRead) && te::Tensor::ReadBy(e) == x;
    return reads_x ? Indicator(x.dtype(), AllEqual(e.operands(), element)) : Expr();
  };

  ABSL_ASSIGN_OR_RETURN(Expr body,
                        y.is_reduction() ? OfReduction(y, seed) : Derivative(y.body(), seed));
  // Many slopes are in terms of the result, which need not be computed again.
  body = OrZero(body, y.dtype());
  if (y.body().node().touches_data) body = Substitute(body, {{y.body(), y(ir::Vars(y.axes()))}});
  return te::BuildTensor({absl::StrCat("d_", y.name()), std::string(kJacobianTag)}, axes, body);
}

}  // namespace heddle::autodiff
