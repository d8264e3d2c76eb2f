#pragma once

#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "ir/builder.h"
#include "ir/graph.h"

namespace heddle::autodiff {

// Whether `node` has a tensor expression from which its gradient follows.
bool HasTensorExpression(const ir::Node& node);

// Emits the gradients by some operands of such a node, each as one `compute` node. `heads` has the
// gradient by each result, or null for zero. A gradient is null for zero too.
absl::StatusOr<std::vector<ir::Value*>> EmitGradients(const ir::Node& node,
                                                      std::span<const int> operands,
                                                      std::span<ir::Value* const> heads,
                                                      ir::Builder& builder);

}  // namespace heddle::autodiff
