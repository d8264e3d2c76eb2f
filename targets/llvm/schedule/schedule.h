#pragma once

#include <string_view>

#include "passes/cpu/machine.h"
#include "targets/schedule/plan_builder.h"

namespace heddle::cpu {

// Turns any tensor expression into loops for `machine`. The functions' names start with `name`.
// Choices rest on the expression's structure and sizes alone, never on the ops that it came from.
schedule::Schedule ScheduleKernel(const KernelRequest& request, const Machine& machine,
                                  std::string_view name);

}  // namespace heddle::cpu
