// Conv, which the quantised ops apply to operands of their own.

#pragma once

#include "frontends/onnx/node_context.h"

namespace heddle::frontend::onnx_import {

// Convolves as the node's attributes say.
Term Convolve(NodeContext& c, const Term& x, const Term& weights);

// Adds the vector in input `bias`, if there is one, to the channels of an image.
Term AddBias(NodeContext& c, const Term& image, int bias);

}  // namespace heddle::frontend::onnx_import
