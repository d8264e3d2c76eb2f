// Small functions that formats agree on.

#pragma once

#include "frontends/common/term.h"

namespace heddle::frontend {

// `approximate` takes tanh in place of the error function.
Term Gelu(const Term& x, bool approximate);
// -1 or 1. A zero or a NaN stays as it is.
Term Sign(const Term& x);
// The remainder that has the sign of the divisor.
Term FlooredRemainder(const Term& x, const Term& divisor);
Term IntegerPower(const Term& base, const Term& exponent);

// These keep the axes that they reduce.
Term ArgReduce(const Term& x, ir::ExprKind combiner, int64_t axis, bool last);
Term Variance(const Term& x, const Term& mean, const Ints& axes);

// To mean 0 and variance 1.
Term Normalize(const Term& x, Ints axes, double epsilon);

// The row-major position of `indices`, which may count from the end. It fails the run if they are
// out of range.
Expr CheckedKey(Exprs indices, const Shape& shape);

}  // namespace heddle::frontend
