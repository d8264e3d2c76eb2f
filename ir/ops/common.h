// What the definitions of the core ops share.

#pragma once

#include <span>
#include <string>

#include "absl/status/status.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "base/invalid.h"
#include "ir/ops.h"

namespace heddle::ir::ops {

inline Tensors One(te::Tensor tensor) { return std::vector{std::move(tensor)}; }

// As "f32[n,3]".
std::string TypeName(const te::Tensor& tensor);

// Checks that `axes` are distinct axes of `tensor`.
absl::Status CheckAxes(const te::Tensor& tensor, std::span<const int64_t> axes);
// The attribute "axis", which must be one of the first input's.
absl::StatusOr<int> AxisAttr(const OpContext& context);
// Checks that a list attribute has `count` entries.
absl::Status CheckLength(std::string_view name, size_t length, size_t count);
absl::Status CheckSameDType(const te::Tensor& a, const te::Tensor& b);
// Checks that no constant among the entries of a list attribute could make an index overflow.
absl::Status CheckOffsets(std::string_view name, std::span<const Expr> offsets);
// Demands that a result can have this shape.
absl::Status RequireShape(OpContext& context, const Shape& shape);

// The attribute "combiner", which must name one of `allowed`.
absl::StatusOr<ExprKind> CombinerAttr(const OpContext& context, std::span<const ExprKind> allowed);

// `tensor` converted to `dtype`.
te::Tensor CastTo(DType dtype, const te::Tensor& tensor);

// `indices` with the entry for `axis` replaced.
std::vector<Expr> With(std::vector<Expr> indices, int axis, const Expr& index);

}  // namespace heddle::ir::ops
