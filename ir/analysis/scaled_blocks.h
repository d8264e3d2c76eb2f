#pragma once

#include <optional>
#include <vector>

#include "ir/analysis/contraction.h"

namespace heddle::te {

// An f32 that is (f32(codes) - zero) * scale, where `codes` are integers.
struct Scaled {
  static std::optional<Scaled> Of(const Expr& e) {
    using enum ir::ExprKind;
    if (!e.is(kMul) || e.dtype() != DType::kF32) return std::nullopt;
    for (const int side : {0, 1}) {
      const Expr& centered = e.operand(side);
      const Expr& wide = centered.is(kSub) ? centered.operand(0) : centered;
      if (!wide.is(kCast) || !IsInteger(wide.operand(0).dtype())) continue;
      return Scaled{wide.operand(0),
                    centered.is(kSub) ? centered.operand(1) : ir::Float(DType::kF32, 0),
                    e.operand(1 - side)};
    }
    return std::nullopt;
  }

  Expr codes;
  Expr zero;
  Expr scale;
};

}  // namespace heddle::te
