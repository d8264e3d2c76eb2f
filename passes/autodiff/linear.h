// Linear equations and inequalities over the integers. A coefficient may be a symbolic size.

#pragma once

#include <optional>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "ir/analysis/polynomial.h"
#include "ir/expr.h"

namespace heddle::autodiff {

using ir::Polynomial;

// The p for which `test` says that p == 0, if it is an equation of indices.
std::optional<Polynomial> AsEquation(const ir::Expr& test);
// The p for which `test` says that p >= 0, if it is an inequality of indices.
std::optional<Polynomial> AsInequality(const ir::Expr& test);

bool Mentions(const Polynomial& p, const ir::Expr& var);

// coefficient * var + rest, where the coefficient is a size and the rest does not mention var.
struct Linear {
  Polynomial coefficient;
  Polynomial rest;
};
std::optional<Linear> LinearIn(const Polynomial& p, const ir::Expr& var);

// The values min, ..., min + extent - 1. Both may depend on other variables.
struct Range {
  ir::Expr min;
  ir::Expr extent;
};

// Returns ranges that each hold every value of `var` for which some values of `others` make all
// `inequalities` non-negative. It finds them by Fourier-Motzkin elimination. `is_positive` tells
// whether a coefficient is.
std::vector<Range> RangesOf(const ir::Expr& var, std::span<const ir::Expr> others,
                            std::vector<Polynomial> inequalities,
                            absl::FunctionRef<bool(const Polynomial&)> is_positive);

}  // namespace heddle::autodiff
