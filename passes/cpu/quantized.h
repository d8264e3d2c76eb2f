#pragma once

#include <optional>
#include <span>

#include "passes/cpu/kernel_editor.h"

namespace heddle::cpu {

// An i32 that is a byte less a zero point in that byte's range. So its magnitude is at most 255.
struct Quantized {
  // `axes` are all that `e` depends on.
  static std::optional<Quantized> Of(const ir::Expr& e, std::span<const ir::Axis> axes,
                                     const KernelEditor& kernel);

  // The same number, from a byte of type `other`.
  Quantized As(DType other) const;
  ir::Expr byte() const;

  DType type;
  ir::Expr wide;  // The byte, as an i32.
  ir::Expr zero;
};

}  // namespace heddle::cpu
