// States planner tests as text IR with these abbreviations:
//
//   CPU, GPU, GPU1   A device. In an input only its type is given, and GPU1's ordinal.
//   GPU_A, GPU_B     GPU in the scope "a" or "b". SCOPE_A and SCOPE_B give a scope alone.
//   only body = D    The attributes of a body-only annotation; likewise `only result = D`.
//   free             Those of a free one.

#pragma once

#include <string>
#include <string_view>

#include "ir/devices/config.h"

namespace heddle::passes {

// A CPU, which is the host, and a GPU, which is the default device.
const ir::CompilationConfig& CpuAndGpu();

// Expects `before` to become `after`, and that to stay as it is.
void ExpectPlan(std::string_view before, std::string_view after,
                const ir::CompilationConfig& config = CpuAndGpu());

// The message with which planning fails, or "".
std::string PlanError(std::string_view text);

}  // namespace heddle::passes
