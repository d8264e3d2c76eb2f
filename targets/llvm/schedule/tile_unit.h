#pragma once

#include <optional>

#include "targets/llvm/schedule/roles.h"

namespace heddle::cpu {

// Schedules a contraction on a unit that holds its sums, as AMX does, if one suits. A task packs a
// block of rows, with any window or padding spelled out, and takes it through several panels.
std::optional<Nest> ScheduleOnTileUnit(const Stage& stage, const Roles& roles,
                                       Workspace& workspace);

}  // namespace heddle::cpu
