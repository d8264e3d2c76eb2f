// LLVM would convert 16-bit floats one at a time, by calling a library that a user's machine may
// lack. So generated code holds them as integers, and computes with them as f32.

#pragma once

#include <optional>

#include "ir/expr.h"

namespace heddle::cpu {

// Returns `e` in plainer terms if it computes with 16-bit floats, and does more than move them.
// If `converts_f16`, the CPU has instructions for casts between f16 and f32, and those stay.
std::optional<ir::Expr> ExpandHalves(const ir::Expr& e, bool converts_f16);

}  // namespace heddle::cpu
