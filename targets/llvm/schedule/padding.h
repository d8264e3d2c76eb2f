// Padding reaches a schedule as tests within a reduction: its condition, or a guard on an operand.

#pragma once

#include <span>
#include <vector>

#include "targets/llvm/schedule/workspace.h"

namespace heddle::cpu {

// The tests that a point of `reduction` must pass to affect the result, but for those that depend
// on any of `varying`. Zero times a weight has no effect only if that is known to be finite.
std::vector<Expr> NeededTests(const te::Reduction& reduction, const Workspace& workspace,
                              std::span<const Expr> varying);

// Returns `reduction` as it is where `tests` hold.
te::Reduction Assuming(const te::Reduction& reduction, std::span<const Expr> tests);

Expr AllOf(std::span<const Expr> tests);

}  // namespace heddle::cpu
