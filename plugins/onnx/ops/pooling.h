#pragma once

#include "plugins/onnx/context.h"

namespace heddle::onnx_import {

// Averages the windows of `x` that the node's attributes describe.
Term AveragePool(Context& c, const Term& x);

}  // namespace heddle::onnx_import
