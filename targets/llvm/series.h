// Elementary functions of f32 or f64, from their Taylor series on a reduced range. math.h has their
// error bounds.

#pragma once

#include "targets/llvm/math.h"

namespace heddle::cpu::series {

using ir::Expr;

// For f64, to `bits` bits.
Expr Exp(const Expr& x, int bits = 53);
Expr Log(const Expr& x, int bits = 53);

Expr Expm1(const Expr& x);
Expr Log1p(const Expr& x);
Expr Pow(const Expr& x, const Expr& y);  // For f32.

Expansion Sin(const Expr& x);
Expansion Cos(const Expr& x);
Expansion Tan(const Expr& x);
Expr Asin(const Expr& x);
Expr Acos(const Expr& x);
Expr Atan(const Expr& x);

Expansion Sinh(const Expr& x);
Expansion Cosh(const Expr& x);
Expr Tanh(const Expr& x);
Expansion Asinh(const Expr& x);
Expansion Acosh(const Expr& x);
Expr Atanh(const Expr& x);

Expansion Remainder(const Expr& x, const Expr& y);

}  // namespace heddle::cpu::series
