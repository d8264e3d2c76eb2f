// Ops that make a tensor out of attributes and sizes.

#include <algorithm>

#include "frontends/onnx/contrib_schema.h"
#include "frontends/onnx/converter.h"

namespace heddle::frontend::onnx_import {
namespace {

absl::StatusOr<Tensor> ValueAttribute(NodeContext& c) {
  return c.Get("value", absl::StatusOr<Tensor>());
}

absl::StatusOr<Tensor> ConstantValue(NodeContext& c) {
  if (c.Has("value")) return ValueAttribute(c);
  if (c.Has("sparse_value")) return c.Get("sparse_value", absl::StatusOr<Tensor>());
  if (c.Has("value_int")) return Tensor::FromInts(DType::kI64, {}, Ints{c.Int("value_int")});
  if (c.Has("value_float"))
    return Tensor::FromFloats(DType::kF32, {}, Floats{c.Float("value_float")});
  if (c.Has("value_ints")) {
    const auto values = c.Get<Ints>("value_ints");
    return Tensor::FromInts(DType::kI64, {std::ssize(values)}, values);
  }
  if (c.Has("value_floats")) {
    const auto values = c.Get<Floats>("value_floats");
    return Tensor::FromFloats(DType::kF32, {std::ssize(values)}, values);
  }
  ABSL_RETURN_IF_ERROR(c.CheckAllAttributesUsed());
  return Invalid("it has no value");
}

Term ConvertConstant(NodeContext& c) {
  if (c.Has("value_string")) return c.emitter().Text(c.Get<std::string>("value_string"));
  if (c.Has("value_strings")) return c.emitter().Texts(c.Get<Strings>("value_strings"));
  ABSL_ASSIGN_OR_RETURN(Tensor value, ConstantValue(c));
  return c.emitter().Constant(std::move(value));
}

Term ConvertConstantOfShape(NodeContext& c) {
  ABSL_ASSIGN_OR_RETURN(Shape shape, c.Sizes(0));
  for (Expr& dim : shape) {
    ABSL_ASSIGN_OR_RETURN(dim, c.emitter().Extent(dim, "a dimension"));
  }
  if (!c.Has("value")) return c.emitter().Zeros(DType::kF32, shape);
  ABSL_ASSIGN_OR_RETURN(Tensor value, ValueAttribute(c));
  return BroadcastTo(AsScalar(c.emitter().Constant(std::move(value))), shape);
}

Term ConvertShape(NodeContext& c) {
  const int64_t rank = c.input().rank();
  const auto bound = [&](int64_t axis) {
    return static_cast<int>(std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank));
  };
  const int begin = bound(c.Int("start"));
  const int end = std::max(begin, bound(c.Int("end", rank)));
  return c.emitter().Sizes(Dims(c.input().shape(), begin, end));
}

// The length of a range, which is negative if the range runs the wrong way.
absl::StatusOr<Expr> RangeLength(NodeContext& c, const Term& start, const Term& limit,
                                 const Term& delta) {
  Emitter& emitter = c.emitter();
  ABSL_ASSIGN_OR_RETURN(const Expr stuck, emitter.ReadScalar(Eq(delta, 0)));
  ABSL_RETURN_IF_ERROR(c.Require(Eq(stuck, 0), "the step must not be zero"));
  if (IsFloat(c.input().dtype())) {
    return emitter.ReadScalar(Ceil((limit - start).As(DType::kF64) / delta.As(DType::kF64)));
  }
  ABSL_ASSIGN_OR_RETURN(const Expr span,
                        emitter.ReadScalar(limit.As(DType::kI64) - start.As(DType::kI64)));
  ABSL_ASSIGN_OR_RETURN(const Expr step, emitter.ReadScalar(delta));
  return CeilDiv(Select(Lt(step, 0), -span, span), Max(Max(step, -step), 1));
}

Term ConvertRange(NodeContext& c) {
  c.Ignore("stash_type");  // 16-bit floats are always widened.
  const Term start = Widen(AsScalar(c.input(0)));
  const Term limit = Widen(AsScalar(c.input(1)));
  const Term delta = c.has_input(2) ? Widen(AsScalar(c.input(2))) : start.Like(1);
  ABSL_ASSIGN_OR_RETURN(const Expr length, RangeLength(c, start, limit, delta));
  const DType dtype = c.input().dtype();
  return (c.emitter().Iota(Max(length, 0)).As(Widened(dtype)) * delta + start).As(dtype);
}

Term ConvertEyeLike(NodeContext& c) {
  ABSL_RETURN_IF_ERROR(c.RequireRank(0, 2));
  const Term& x = c.input();
  ABSL_ASSIGN_OR_RETURN(const DType dtype, c.Type("dtype", x.dtype()));
  Emitter& emitter = c.emitter();
  const Term diagonal = emitter.Iota(x.dim(1)) - AppendAxes(emitter.Iota(x.dim(0)), 1);
  return Eq(diagonal, emitter.Size(c.Int("k"))).As(dtype);
}

Term ConvertOneHot(NodeContext& c) {
  Emitter& emitter = c.emitter();
  const int rank = c.input().rank() + 1;
  ABSL_ASSIGN_OR_RETURN(const int axis, c.Axis("axis", rank));
  ABSL_ASSIGN_OR_RETURN(Expr depth, emitter.ReadScalar(c.input(1)));
  ABSL_ASSIGN_OR_RETURN(depth, emitter.Extent(depth, "the depth"));
  const Term values = c.Shaped(2, {2});

  Term indices = InsertAxis(c.input().As(DType::kI64), axis);
  if (c.version() >= 11) indices = Select(Lt(indices, 0), indices + emitter.Size(depth), indices);
  const Term hot = Eq(indices, AppendAxes(emitter.Iota(depth), rank - axis - 1));
  return Select(hot, At(values, 0, 1), At(values, 0, 0));
}

Schema RangeSchema() {
  const auto number = [](std::string_view name) {
    return Typed(name, {DType::kI16, DType::kI32, DType::kI64, DType::kF32, DType::kF64}, "T");
  };
  return MakeSchema({number("start"), number("limit"), number("delta?")}, 1);
}

constexpr Converter kConverters[] = {
    {"Constant", ConvertConstant},
    {"ConstantOfShape", ConvertConstantOfShape},
    {"EyeLike", ConvertEyeLike},
    {"OneHot", ConvertOneHot},
    {"Range", ConvertRange},
    {"Shape", ConvertShape},
    {"Size", [](NodeContext& c) { return c.emitter().Size(c.input().type().size()); }},
    {"com.microsoft.Range", ConvertRange, RangeSchema},
};
const Registration kRegistration(kConverters);

}  // namespace

}  // namespace heddle::frontend::onnx_import
