#include "passes/autodiff/linear.h"

#include <algorithm>

#include "ir/expr_walk.h"
#include "ir/index.h"

namespace heddle::autodiff {
namespace {

using ir::Expr;
using enum ir::ExprKind;
using IsPositive = absl::FunctionRef<bool(const Polynomial&)>;

// Elimination can square the count at each step. Dropping inequalities only loosens a range.
constexpr size_t kMostInequalities = 128;

// b - a, for a comparison of indices.
std::optional<Polynomial> Gap(const Expr& comparison) {
  if (comparison.operand(0).dtype() != DType::kI64) return std::nullopt;
  return Polynomial::Of(comparison.operand(1)) - Polynomial::Of(comparison.operand(0));
}

// `scale * var` is at least, or at most, `limit`. The scale is positive.
struct Bound {
  Polynomial scale;
  Polynomial limit;
};

struct Bounds {
  std::vector<Bound> lower;
  std::vector<Bound> upper;
};

// Removes the inequalities that mention `var`, and returns those that bound it.
Bounds TakeBounds(const Expr& var, std::vector<Polynomial>& inequalities, IsPositive is_positive) {
  Bounds bounds;
  std::erase_if(inequalities, [&](const Polynomial& p) {
    if (!Mentions(p, var)) return false;
    if (const std::optional<Linear> linear = LinearIn(p, var)) {
      const auto& [coefficient, rest] = *linear;
      if (is_positive(coefficient)) bounds.lower.push_back({coefficient, -rest});
      if (is_positive(-coefficient)) bounds.upper.push_back({-coefficient, rest});
    }
    return true;
  });
  return bounds;
}

// The distance from one bound to the other is `limit / scale`.
Bound Distance(const Bound& lower, const Bound& upper) {
  if (lower.scale == upper.scale) return {lower.scale, upper.limit - lower.limit};
  return {lower.scale * upper.scale, upper.limit * lower.scale - lower.limit * upper.scale};
}

}  // namespace

std::optional<Polynomial> AsEquation(const Expr& test) {
  return test.is(kEq) ? Gap(test) : std::nullopt;
}

std::optional<Polynomial> AsInequality(const Expr& test) {
  const Expr& comparison = test.is(kNot) ? test.operand(0) : test;
  if (!comparison.is(kLt) && !comparison.is(kLe)) return std::nullopt;
  std::optional<Polynomial> p = Gap(comparison);
  if (p && comparison.is(kLt)) p = *p - 1;
  if (p && test.is(kNot)) p = -*p - 1;
  return p;
}

bool Mentions(const Polynomial& p, const Expr& var) {
  return std::ranges::any_of(p.terms(), [&](const auto& term) {
    return std::ranges::any_of(term.first, [&](const Expr& atom) {
      return atom.operands().empty() ? atom == var : Contains(atom, var);
    });
  });
}

std::optional<Linear> LinearIn(const Polynomial& p, const Expr& var) {
  auto [coefficient, rest] = p.DivideBy({var});
  if (Mentions(rest, var) || !ir::IsSizeExpr(coefficient.ToExpr())) return std::nullopt;
  return Linear{std::move(coefficient), std::move(rest)};
}

std::vector<Range> RangesOf(const Expr& var, std::span<const Expr> others,
                            std::vector<Polynomial> inequalities, IsPositive is_positive) {
  for (const Expr& other : others) {
    const Bounds bounds = TakeBounds(other, inequalities, is_positive);
    for (const Bound& lower : bounds.lower) {
      for (const Bound& upper : bounds.upper) {
        Polynomial implied = Distance(lower, upper).limit;
        if (implied.AsInt() || inequalities.size() >= kMostInequalities ||
            std::ranges::count(inequalities, implied) > 0) {
          continue;
        }
        inequalities.push_back(std::move(implied));
      }
    }
  }
  std::vector<Range> ranges;
  const Bounds bounds = TakeBounds(var, inequalities, is_positive);
  for (const Bound& lower : bounds.lower) {
    for (const Bound& upper : bounds.upper) {
      const auto [scale, limit] = Distance(lower, upper);
      ranges.push_back({CeilDiv(lower.limit.ToExpr(), lower.scale.ToExpr()),
                        FloorDiv(limit.ToExpr(), scale.ToExpr()) + 1});
    }
  }
  return ranges;
}

}  // namespace heddle::autodiff
