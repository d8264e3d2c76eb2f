// The arithmetic of linear quantisation, which ONNX's ops and ONNX Runtime's share.

#pragma once

#include <cstdint>
#include <optional>

#include "plugins/onnx/context.h"

namespace heddle::onnx_import {

// Rounds `scaled` and adds the zero point, whose type the result has.
Term Quantize(const Term& scaled, const Term& zero_point, bool saturate = true);
// (x - zero_point) * scale, in f32.
Term Dequantize(const Term& x, const Term& scale, const std::optional<Term>& zero_point);

// The codes, scale and zero point with which u8 covers the range of `x`, and 0.
Outputs QuantizeDynamically(const Term& x);

// Lines up a parameter that has one value, or one for each slice of a tensor along the axis that
// has `trailing` axes after it.
Term PerSlice(const Term& parameter, int trailing);
// Lines up a parameter that has a value for each `block` elements along an axis of `shape`.
Term PerBlock(const Term& parameter, const Shape& shape, int axis, int64_t block);

// `x` less the input `zero_point`, if the node has it.
Term Centered(Context& c, const Term& x, int zero_point, int trailing, DType dtype = DType::kI32);

}  // namespace heddle::onnx_import
