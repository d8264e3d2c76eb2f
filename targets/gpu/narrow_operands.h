#pragma once

#include <array>
#include <optional>
#include <vector>

#include "targets/gpu/thread_block.h"

namespace heddle::gpu {

// The operands of a contraction as some matrix units take them. Each equals its `stored` value less
// its `zero`, which is the same all along the reduction.
struct NarrowOperands {
  static std::optional<NarrowOperands> Of(const std::array<Expr, 2>& operands, const Axis& depth,
                                          const ThreadBlock& block);

  std::array<Expr, 2> stored;
  std::array<Expr, 2> zero;
  std::vector<const loop::MatrixUnit*> units;  // The fastest first.
};

}  // namespace heddle::gpu
