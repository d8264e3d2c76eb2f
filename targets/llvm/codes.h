#pragma once

#include <optional>

#include "ir/expr.h"

namespace heddle::cpu {

// What a cast to u8 or i8 quantises, if it is one of round(x) + zero for a whole constant `zero`.
struct Rounding {
  static std::optional<Rounding> Of(const ir::Expr& cast);

  ir::Expr x;
  double zero;
};

// Gives these in fewer instructions, with the same bits, where the zero points are whole constants:
//
//   u8(round(x) + zero)     f32(u8(round(x) + zero))     f32(u8(round(x) + zero)) - other_zero
//
// and so for i8.
std::optional<ir::Expr> ExpandCodes(const ir::Expr& e);

}  // namespace heddle::cpu
