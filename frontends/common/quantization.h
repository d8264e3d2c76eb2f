// The arithmetic of linear quantisation.

#pragma once

#include <optional>

#include "frontends/common/term.h"

namespace heddle::frontend {

inline bool IsSingle(const Term& x) { return x.type().size() == 1; }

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

}  // namespace heddle::frontend
