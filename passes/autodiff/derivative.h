#pragma once

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "ir/expr.h"

namespace heddle::autodiff {

// Differentiates a scalar expression that holds no reduction. `seed` gives the derivative of each
// float read and variable. Zero is an undefined Expr, both there and in the result.
//
// A choice follows the branch that is taken. Ties in min and max go to the first operand, and abs
// has slope 1 at zero. Integers and rounding give zero. An operation with no rule is an error.
absl::StatusOr<ir::Expr> Derivative(const ir::Expr& e,
                                    absl::FunctionRef<ir::Expr(const ir::Expr&)> seed);

// Spells out a derivative that may be undefined.
inline ir::Expr OrZero(const ir::Expr& derivative, DType dtype) {
  return derivative ? derivative : ir::Constant(dtype, 0);
}

}  // namespace heddle::autodiff
