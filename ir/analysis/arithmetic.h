// What each arithmetic kind of expression computes. Folding and the evaluator share this.

#pragma once

#include <cstdint>
#include <span>

#include "ir/expr.h"

namespace heddle::ir {

// An element in its wide form (base/dtype.h).
union Scalar {
  int64_t i;
  double f;
};

// Applies `kind` across arrays as long as `result`. `from` is the type of the last operand and `to`
// the type of the result. A float result is not yet rounded to `to`.
void Apply(ExprKind kind, DType from, DType to, std::span<const Scalar* const> operands,
           std::span<Scalar> result);

// Rounds floats to `dtype`, and does nothing for other types.
void Round(DType dtype, std::span<Scalar> values);

}  // namespace heddle::ir
