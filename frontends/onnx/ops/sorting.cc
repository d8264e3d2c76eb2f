// Ops that sort. A host function finds the positions, and a gather fetches the elements.

#include <limits>

#include "frontends/common/host_call.h"
#include "frontends/onnx/contrib_schema.h"
#include "frontends/onnx/converter.h"

namespace heddle::frontend::onnx_import {
namespace {

// Values in the same order as those of `x`, in a type that the host functions take.
Term SortKeys(const Term& x) {
  if (!x.ok() || x.dtype() == DType::kString) return x;
  if (IsFloat(x.dtype())) return Widen(x);
  const Term keys = x.As(DType::kI64);
  if (x.dtype() != DType::kU64) return keys;
  return Binary(ops::kXor, keys, x.emitter().Size(std::numeric_limits<int64_t>::min()));
}

Outputs ConvertTopK(NodeContext& c) {
  Emitter& emitter = c.emitter();
  const Term& x = c.input();
  ABSL_ASSIGN_OR_RETURN(const int axis, c.Axis("axis", x.rank()));
  ABSL_ASSIGN_OR_RETURN(Expr k, c.has_input(1) ? emitter.ReadScalar(c.input(1)) : Expr(c.Int("k")));
  ABSL_ASSIGN_OR_RETURN(k, emitter.Extent(k, "k"));
  ABSL_RETURN_IF_ERROR(
      c.Require(Le(k, x.dim(axis)), absl::StrCat("k must not exceed the length of axis ", axis)));
  c.Ignore("sorted");  // The result always is.

  const int last = x.rank() - 1;
  const Shape batch = Join(Dims(x.shape(), 0, axis), Dims(x.shape(), axis + 1, x.rank()));
  const Expr rows = ir::Simplify(Product(batch));
  const Terms operands = {SortKeys(Reshape(MoveAxis(x, axis, last), {rows, x.dim(axis)})),
                          emitter.Size(k), emitter.Scalar(DType::kBool, c.Flag("largest", true))};
  ABSL_ASSIGN_OR_RETURN(const Terms found,
                        HostCall(emitter, "top_k", operands, {{DType::kI64, {rows, k}}}));
  const Term indices = MoveAxis(Reshape(found[0], Join(batch, {k})), last, axis);
  return Terms{Apply(ops::kGatherElements, {x, indices}, {{"axis", int64_t{axis}}}), indices};
}

Outputs ConvertUnique(NodeContext& c) {
  Emitter& emitter = c.emitter();
  const Term x = c.Has("axis") ? c.input() : Reshape(c.input(), {c.input().type().size()});
  ABSL_RETURN_IF_ERROR(x.status());
  ABSL_ASSIGN_OR_RETURN(const int axis, c.Axis("axis", x.rank()));
  const Expr width = Product(Join(Dims(x.shape(), 0, axis), Dims(x.shape(), axis + 1, x.rank())));
  const Terms operands = {SortKeys(Reshape(MoveAxis(x, axis, 0), {x.dim(axis), width})),
                          emitter.Scalar(DType::kBool, c.Flag("sorted"))};
  const ir::Type per_group = {DType::kI64, {emitter.FreshSymbol("distinct")}};
  ABSL_ASSIGN_OR_RETURN(
      const Terms found,
      HostCall(emitter, "unique", operands, {per_group, {DType::kI64, {x.dim(axis)}}, per_group}));
  return Terms{Gather(x, found[0], axis), found[0], found[1], found[2]};
}

// ONNX Runtime's own op is unsorted, and lacks the first positions.
Outputs ConvertContribUnique(NodeContext& c) {
  ABSL_ASSIGN_OR_RETURN(const Terms all, ConvertUnique(c));
  return Terms{all[0], all[2], all[3]};
}

Term ConvertNonMaxSuppression(NodeContext& c) {
  Emitter& emitter = c.emitter();
  ABSL_RETURN_IF_ERROR(c.RequireRank(1, 3));
  const Term& scores = c.input(1);
  const Term boxes = c.Shaped(0, {scores.dim(0), scores.dim(2), 4});
  const Term a = Slice(boxes, 2, 0, 2);
  const Term b = Slice(boxes, 2, 2, 2);
  const Term corners = c.Flag("center_point_box") ? Concat({a - b * 0.5, a + b * 0.5}, 2)
                                                  : Concat({Min(a, b), Max(a, b)}, 2);
  const auto setting = [&](int input, DType dtype, double fallback) {
    return c.has_input(input) ? AsScalar(c.input(input)) : emitter.Scalar(dtype, fallback);
  };
  const Terms operands = {corners, scores, setting(2, DType::kI64, 0), setting(3, DType::kF32, 0),
                          setting(4, DType::kF32, std::numeric_limits<double>::quiet_NaN())};
  const ir::Type selected = {DType::kI64, {emitter.FreshSymbol("selected"), 3}};
  ABSL_ASSIGN_OR_RETURN(const Terms found,
                        HostCall(emitter, "non_max_suppression", operands, {selected}));
  return found[0];
}

Schema UniqueSchema() { return MakeSchema({Anything("x")}, 3); }

constexpr Converter kConverters[] = {
    {"NonMaxSuppression", ConvertNonMaxSuppression},
    {"TopK", ConvertTopK},
    {"Unique", ConvertUnique},
    {"com.microsoft.Unique", ConvertContribUnique, UniqueSchema},
};
const Registration kRegistration(kConverters);

}  // namespace

}  // namespace heddle::frontend::onnx_import
