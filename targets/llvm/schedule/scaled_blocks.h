#pragma once

#include <optional>

#include "targets/llvm/schedule/workspace.h"

namespace heddle::cpu {

// Schedules a product of signed bytes and unsigned weights, if both have a scale for each block
// along the sum. Each block is a sum of integers, which is then scaled:
//
//   sum over blocks of (sum of a * b - zero * sum of a) * a's scale * b's scale
//
// It adds a step of its own ahead, for the sums of `a`.
std::optional<Nest> ScheduleScaledBlocks(const Stage& stage, PlanBuilder& plan,
                                         Workspace& workspace);

}  // namespace heddle::cpu
