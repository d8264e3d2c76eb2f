#pragma once

#include "absl/functional/function_ref.h"
#include "targets/llvm/schedule/workspace.h"

namespace heddle::cpu {

// Adds the steps that run the loop of `request`. A task takes a block of rows through every
// iteration. `serially` gives the loops of a stage.
void ScheduleRecurrence(const KernelRequest& request, PlanBuilder& plan,
                        absl::FunctionRef<loop::Stmts(std::optional<Stage>)> serially);

}  // namespace heddle::cpu
