#pragma once

#include <cstdint>

#include "frontends/common/quantization.h"
#include "frontends/onnx/node_context.h"

namespace heddle::frontend::onnx_import {

// `x` less the input `zero_point`, if the node has it.
Term Centered(NodeContext& c, const Term& x, int zero_point, int trailing,
              DType dtype = DType::kI32);

// Reads bytes as the unsigned fields that they hold, from their low ends on. The last axis grows.
Term Fields(const Term& bytes, int64_t bits);

}  // namespace heddle::frontend::onnx_import
