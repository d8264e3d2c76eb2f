#include "ir/ops/common.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_join.h"

namespace heddle::ir::ops {

std::string TypeName(const te::Tensor& tensor) {
  return ToString(Type{tensor.dtype(), tensor.shape()});
}

absl::Status CheckAxes(const te::Tensor& tensor, std::span<const int64_t> axes) {
  for (const int64_t axis : axes) {
    if (axis < 0 || axis >= tensor.rank()) return Invalid(TypeName(tensor), " has no axis ", axis);
    if (std::ranges::count(axes, axis) > 1) return Invalid("axis ", axis, " is given twice");
  }
  return absl::OkStatus();
}

absl::StatusOr<int> AxisAttr(const OpContext& context) {
  const int64_t axis = context.attr<int64_t>("axis");
  ABSL_RETURN_IF_ERROR(CheckAxes(context.input(), {&axis, 1}));
  return static_cast<int>(axis);
}

absl::Status CheckLength(std::string_view name, size_t length, size_t count) {
  if (length == count) return absl::OkStatus();
  return Invalid("\"", name, "\" needs ", count, " entries, but has ", length);
}

absl::Status CheckSameDType(const te::Tensor& a, const te::Tensor& b) {
  if (a.dtype() == b.dtype()) return absl::OkStatus();
  return Invalid("the element types of ", TypeName(a), " and ", TypeName(b),
                 " differ. Cast one of them.");
}

absl::Status CheckOffsets(std::string_view name, std::span<const Expr> offsets) {
  for (const Expr& offset : offsets) {
    if (std::in_range<int32_t>(offset.AsInt().value_or(0))) continue;
    return Invalid("\"", name, "\" holds ", ToString(offset), ", which does not fit in 32 bits");
  }
  return absl::OkStatus();
}

absl::Status RequireShape(OpContext& context, const Shape& shape) {
  for (const Expr& dim : shape) {
    if (CanProve(Le(0, dim))) continue;
    ABSL_RETURN_IF_ERROR(context.Require(
        Le(0, dim), absl::StrCat("the result's shape ", ToString(shape), " has a negative size")));
  }
  return CheckType({context.inputs().empty() ? DType::kI64 : context.input().dtype(), shape});
}

absl::StatusOr<ExprKind> CombinerAttr(const OpContext& context, std::span<const ExprKind> allowed) {
  const auto& name = context.attr<std::string>("combiner");
  std::vector<std::string_view> names;
  for (const ExprKind kind : allowed) {
    if (names.emplace_back(Name(kind)) != name) continue;
    const Expr zero = Constant(context.input().dtype(), 0);
    if (const auto problem = CheckOperands(kind, std::vector{zero, zero})) return Invalid(*problem);
    return kind;
  }
  return Invalid("the combiner \"", name, "\" is not one of ", absl::StrJoin(names, ", "));
}

te::Tensor CastTo(DType dtype, const te::Tensor& tensor) {
  if (tensor.dtype() == dtype) return tensor;
  return te::Compute("cast", tensor.shape(), [&](te::Indices i) { return Cast(dtype, tensor(i)); });
}

std::vector<Expr> With(std::vector<Expr> indices, int axis, const Expr& index) {
  indices[axis] = index;
  return indices;
}

}  // namespace heddle::ir::ops
