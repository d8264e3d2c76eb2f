#pragma once

#include <span>
#include <vector>

#include "ir/expr_walk.h"
#include "passes/autodiff/terms.h"

namespace heddle::autodiff {

struct Solution {
  // The outer axes. One that the solution divides has become a quotient and a remainder, whose
  // values in terms of the original axes are in `origins`.
  std::vector<ir::Axis> outer;
  ir::ExprMap origins;
  Term term;
};

// Restates a term over as few points as its tests allow. It solves their linear equations, and
// gives each axis that is left the narrowest range that their inequalities imply:
//
//   {i < 4, k < 3 | p == 2*i + k | h[i] * w[k]}
//     =>  {t < 2 | 0 <= r - 2*t + 2 < 3, 0 <= q + t - 1 < 4 | h[q + t - 1] * w[r - 2*t + 2]}
//         where q = p // 2 and r = p % 2
//
// A range has a fixed extent where one can be found, since boxes are what schedules tile. What is
// not solved stays a test. Tests lose their order, so one that reads data may read out of bounds.
Solution Solve(std::span<const ir::Axis> outer, const Term& term);

}  // namespace heddle::autodiff
