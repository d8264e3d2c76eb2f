// Shorthand for arithmetic on 32-bit words.

#pragma once

#include <cstdint>

#include "ir/expr.h"

namespace heddle::cpu {

inline ir::Expr I32(int64_t value) { return ir::Int(DType::kI32, value); }
inline ir::Expr F32(double value) { return ir::Float(DType::kF32, value); }
inline ir::Expr Bits(const ir::Expr& x) { return Bitcast(DType::kI32, x); }

}  // namespace heddle::cpu
