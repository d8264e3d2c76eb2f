#pragma once

#include <span>
#include <vector>

#include "ir/te.h"

namespace heddle::autodiff {

// The sum of `value` over the points of `axes` that pass all `tests`. A test may be evaluated only
// where those before it pass, and the value only where all do.
struct Term {
  std::vector<ir::Axis> axes;
  std::vector<ir::Expr> tests;
  ir::Expr value;
};

// Writes `e` as a sum of terms, so that what makes it zero at most points of `outer` is in tests:
//
//   sum over i of h[i] * (select(i == p, 1, 0) + select(i + 1 == p, 2, 0))
//     =>  {i | i == p | h[i]}  +  {i | i + 1 == p | h[i] * 2}
//
// `e` may hold sums at any depth, but no other reduction. A part of `e` that does not depend on
// `outer` is left whole, with any guard that it has.
std::vector<Term> SplitIntoTerms(const ir::Expr& e, std::span<const ir::Axis> outer);

}  // namespace heddle::autodiff
