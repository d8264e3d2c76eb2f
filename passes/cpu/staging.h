#pragma once

#include <optional>
#include <span>

#include "ir/analysis/contraction.h"

namespace heddle::cpu {

// Returns a read of a new tensor that holds `operand`, converted and padded, with `channel` as its
// last axis. That is `length` long, and zero past the channel's own extent. `axes` are all those of
// the contraction. A window's elements are stored once, and so only a plain window can be staged.
std::optional<ir::Expr> StageOperand(const te::Operand& operand, std::span<const ir::Axis> axes,
                                     const ir::Axis& channel, const ir::Expr& length);

// The one of `axes` that picks a group of channels, if `index` is that of a channel within such.
const ir::Axis* GroupOf(const ir::Expr& index, std::span<const ir::Axis> axes,
                        const ir::Axis& channel);

// Whether `e` is the same at all points of `axes`.
bool IsUniform(const ir::Expr& e, std::span<const ir::Axis> axes);

}  // namespace heddle::cpu
