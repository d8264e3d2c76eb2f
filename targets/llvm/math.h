// Math functions and divisions, as arithmetic that vectorises. Each keeps NaN and is exact at the
// infinities. The error bounds, which a test holds them to in f32 and f64, are:
//
//   remainder                     exact
//   pow in f32                    1 ulp, or 3 for the constant powers 3, 4 and -0.5
//   exp, log                      2 ulp, subnormal results and arguments included
//   sigmoid                       4 ulp, or 3e-39 (6e-309 in f64) where the result is subnormal
//   tanh in f32, erf in f32       8 ulp, and never beyond 1 in magnitude
//   all others                    4 ulp
//
// erf and pow in f64 are the C library's.

#pragma once

#include <optional>

#include "ir/expr.h"

namespace heddle::cpu {

// An operation in terms of plainer ones.
struct Expansion {
  Expansion(ir::Expr value, ir::Expr holds = ir::Bool(true))
      : value(std::move(value)), holds(std::move(holds)) {}

  ir::Expr value;
  // Where this fails, as it does for the sine of a huge number, the operation must be done slowly.
  ir::Expr holds;
};

std::optional<Expansion> ExpandMath(const ir::Expr& e);

// exp(x) for an x that is not positive, in fewer steps. It may give 0 for what is below the normal
// range, and its error grows from 3 ulp to 7 toward there. That suits the terms of a sum whose
// largest is 1.
ir::Expr ExpOfNonPositive(const ir::Expr& x);

}  // namespace heddle::cpu
