// Attention for one query, as in a decoder's step. Each key and value is used once, so the work is
// to read them, and packing them into panels would cost more than the products do.

#pragma once

#include <vector>

#include "targets/llvm/schedule/workspace.h"

namespace heddle::cpu {

// Schedules a sum of products to read its larger operand once, where it lies, for all of the rows
// that share it: the heads of a group. Returns no steps unless that has short, contiguous runs.
std::vector<Nest> ScheduleOneQuery(Stage stage, PlanBuilder& plan, Workspace& workspace);

}  // namespace heddle::cpu
