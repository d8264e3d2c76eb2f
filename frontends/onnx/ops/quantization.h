#pragma once

#include <cstdint>

#include "frontends/common/quantization.h"
#include "frontends/onnx/node_context.h"

namespace heddle::frontend::onnx_import {

// `x` less the input `zero_point`, if the node has it.
Term Centered(NodeContext& c, const Term& x, int zero_point, int trailing,
              DType dtype = DType::kI32);

}  // namespace heddle::frontend::onnx_import
