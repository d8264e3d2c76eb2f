// Casts to and from the narrow types, as arithmetic on wider ones. A narrow value is represented by
// its code: a u8 whose low bits are those that are stored, and whose others are zero.

#pragma once

#include "ir/expr.h"

namespace heddle::ir {

// The value of a code, exactly, as an f32 or an i32.
Expr DecodeNarrow(DType dtype, const Expr& code);

// The code of Cast(dtype, value), where `value` is not narrow.
Expr EncodeNarrow(DType dtype, const Expr& value);

}  // namespace heddle::ir
