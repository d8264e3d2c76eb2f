#pragma once

#include "absl/status/statusor.h"
#include "ir/graph.h"
#include "ir/te.h"

namespace heddle::ir {

// Whether `node` is computed by a tensor expression, as all but constants and control are.
bool IsLowerable(const Node& node);

// Returns the tensor expression of such a node, with a placeholder per operand and nothing inlined.
// Its failures and requirements name the source nodes that they belong to.
absl::StatusOr<te::Program> Lower(const Node& node);

}  // namespace heddle::ir
