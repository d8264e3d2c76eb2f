#pragma once

#include "frontends/onnx/node_context.h"

namespace heddle::frontend::onnx_import {

// Averages the windows of `x` that the node's attributes describe.
Term AveragePool(NodeContext& c, const Term& x);

}  // namespace heddle::frontend::onnx_import
