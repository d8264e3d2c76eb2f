#pragma once

#include "absl/status/status.h"
#include "ir/devices/config.h"
#include "ir/graph.h"

namespace heddle::passes {

// Records a canonical device on each function's results and on every value but a constant. The
// results of annotations get theirs too, so afterwards each use can say where it wants its value.
absl::Status SolveDevices(ir::Module& module, const ir::CompilationConfig& config);

}  // namespace heddle::passes
