#pragma once

#include <span>

#include "ir/builder.h"
#include "ir/graph.h"

namespace heddle::autodiff {

// Whether `node` has a tensor expression from which its gradient follows.
bool HasTensorExpression(const ir::Node& node);

// Emits the gradient by one operand of such a node, as one `compute` node. `heads` has the gradient
// by each result, or null for zero. The result is null for zero too.
ir::Result EmitGradient(const ir::Node& node, int operand, std::span<ir::Value* const> heads,
                        ir::Builder& builder);

}  // namespace heddle::autodiff
