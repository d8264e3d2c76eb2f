// Nodes that ONNX does not define, and that name an op of a Heddle plugin.

#pragma once

#include "frontends/onnx/node_context.h"
#include "ir/ops/registry.h"

namespace heddle::frontend::onnx_import {

// The plugin's op with the name of the node's, if the node is of a domain of its own. Either of
// `registry` and the result may be null.
const ir::OpDef* FindPluginOp(const Node& node, const ir::OpRegistry* registry);

// Converts each attribute to the kind that `op` declares.
Outputs EmitPluginOp(const ir::OpDef& op, const Node& node, const Terms& inputs, Emitter& emitter);

}  // namespace heddle::frontend::onnx_import
