#pragma once

#include <map>
#include <string>

#include "absl/status/status.h"
#include "ir/graph.h"

namespace heddle {

// Fails unless an input of `function` has a dimension with this name.
absl::Status CheckDimName(const ir::Function& function, const std::string& name);

// Gives these symbols of `function` their hints.
absl::Status HintDims(ir::Function& function, const std::map<std::string, ir::SizeHint>& hints);

}  // namespace heddle
