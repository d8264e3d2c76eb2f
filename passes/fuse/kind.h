#pragma once

#include "ir/graph.h"
#include "ir/op.h"

namespace heddle::passes {

// How a node uses its operands. A `compute` node is judged by its tensor expression, so a derived
// gradient fuses as the op that it amounts to would.
ir::FusionKind FusionKindOf(const ir::Node& node);

}  // namespace heddle::passes
