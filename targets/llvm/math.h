// The f32 functions that models lean on, as arithmetic that vectorises. Each keeps NaN and is
// exact at the infinities. The error bounds, which a test holds them to, are:
//
//   exp, log          2 ulp, subnormal results and arguments included
//   sigmoid           4 ulp, or 3e-39 where the result is subnormal
//   tanh, erf         8 ulp, and never beyond 1 in magnitude

#pragma once

#include <optional>

#include "ir/expr.h"

namespace heddle::cpu {

// Returns `e` in terms of plainer operations, if it is one of those functions or a small power.
std::optional<ir::Expr> ExpandMath(const ir::Expr& e);

// exp(x) for an x that is not positive, in fewer steps. It may give 0 for what is below the normal
// range, and its error grows from 3 ulp to 7 toward there. That suits the terms of a sum whose
// largest is 1.
ir::Expr ExpOfNonPositive(const ir::Expr& x);

}  // namespace heddle::cpu
