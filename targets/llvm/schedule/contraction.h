#pragma once

#include <optional>

#include "ir/kernel/stage.h"
#include "targets/llvm/schedule/workspace.h"

namespace heddle::cpu {

// Schedules a stage that sums products of two operands, if one of them has an axis to itself:
//
//   out[row, column] = epilogue(sum over k of a[row, k] * b[k, column])
//
// where `row` and `k` may each stand for several axes, so convolutions match too. A register tile
// broadcasts elements of `a` from where they lie, against vectors of `b`, which is packed into
// panels as wide as the tile: when compiling if it is constant, and otherwise by each task.
//
// If the stage runs in a loop, `next` may give that loop's variables their next values.
std::optional<Nest> ScheduleContraction(const Stage& stage, Workspace& workspace,
                                        const ExprMap& next);

}  // namespace heddle::cpu
