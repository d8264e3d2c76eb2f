// NumPy broadcasting over symbolic shapes, for op definitions.

#pragma once

#include <span>

#include "absl/status/statusor.h"
#include "ir/op.h"

namespace heddle::ir {

// The shape that `a` and `b` broadcast to. Requires that they do.
absl::StatusOr<Shape> BroadcastShapes(OpContext& context, const Shape& a, const Shape& b);

// The indices into a tensor of shape `from` that `indices` into its broadcast to `to` stand for.
// A dimension that may be 1 gets a stride of 0 or 1, which is settled when the model runs.
std::vector<Expr> BroadcastIndices(std::span<const Expr> from, std::span<const Expr> to,
                                   std::span<const Expr> indices);

}  // namespace heddle::ir
