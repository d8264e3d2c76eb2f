#pragma once

#include <optional>

#include "targets/llvm/schedule/workspace.h"

namespace heddle::cpu {

// Schedules a sum of the form that passes/cpu/pairing.h gives, and returns nothing for any other.
// Both steps of a pair are multiplied and added in 16 bits, and only then widened.
std::optional<Nest> SchedulePairedSteps(const Stage& stage, Workspace& workspace);

}  // namespace heddle::cpu
