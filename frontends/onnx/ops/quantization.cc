// Linear quantisation. Products of integers accumulate exactly, in i32.

#include "frontends/onnx/ops/quantization.h"

#include <algorithm>

#include "frontends/common/cast.h"
#include "frontends/onnx/contrib_schema.h"
#include "frontends/onnx/converter.h"
#include "frontends/onnx/ops/contraction.h"
#include "frontends/onnx/ops/window.h"

namespace heddle::frontend::onnx_import {
namespace {

// Lines a scale or zero point up with the first input: it has one value for the whole tensor, or
// one per slice along the axis, or one per block of each slice.
Term Parameter(NodeContext& c, int input) {
  const Term& x = c.input();
  const bool has_blocks = c.Int("block_size") > 0;
  c.Ignore("axis");
  if (IsSingle(c.input(input))) return AsScalar(c.input(input));
  ABSL_ASSIGN_OR_RETURN(const int axis, c.Axis("axis", x.rank(), 1));
  if (!has_blocks) return AppendAxes(c.Shaped(input, {x.dim(axis)}), x.rank() - axis - 1);

  ABSL_ASSIGN_OR_RETURN(const int64_t block, c.Count("block_size"));
  Shape blocks = x.shape();
  blocks[axis] = CeilDiv(x.dim(axis), block);
  return PerBlock(c.Shaped(input, blocks), x.shape(), axis, block);
}

// The type that a scale implies for arithmetic and its result.
DType TypeOfScale(const Term& scale) {
  if (IsNarrow(scale.dtype())) return DType::kF32;
  return IsFloat(scale.dtype()) ? scale.dtype() : DType::kF64;
}

Term ConvertQuantizeLinear(NodeContext& c) {
  ABSL_ASSIGN_OR_RETURN(const DType precision, c.Type("precision", TypeOfScale(c.input(1))));
  ABSL_ASSIGN_OR_RETURN(const DType dtype,
                        c.Type("output_dtype", c.has_input(2) ? c.input(2).dtype() : DType::kU8));
  if (!(IsInteger(dtype) || IsNarrow(dtype)) || dtype == DType::kF8E8M0 ||
      (c.has_input(2) && c.input(2).dtype() != dtype)) {
    return Invalid("the output's type must be a quantised one, and the zero point's");
  }
  const Term zero_point = c.has_input(2) ? Parameter(c, 2) : c.emitter().Scalar(dtype, 0);
  return Quantize(c.input().As(precision) / Parameter(c, 1).As(precision), zero_point,
                  c.Flag("saturate", true));
}

Term ConvertDequantizeLinear(NodeContext& c) {
  ABSL_ASSIGN_OR_RETURN(const DType dtype, c.Type("output_dtype", TypeOfScale(c.input(1))));
  const auto zero_point = c.has_input(2) ? std::optional(Parameter(c, 2)) : std::nullopt;
  return Dequantize(c.input(), Parameter(c, 1), zero_point).As(dtype);
}

// The inputs of QLinearMatMul and QLinearConv.
enum QLinearInput : uint8_t { kA, kAScale, kAZero, kB, kBScale, kBZero, kYScale, kYZero, kBias };

Term Requantize(NodeContext& c, const Term& sums, const Term& a_scale, const Term& b_scale) {
  const Term factor = Widen(a_scale) * Widen(b_scale) / Widen(AsScalar(c.input(kYScale)));
  return Quantize(sums.As(DType::kF32) * factor, AsScalar(c.input(kYZero)));
}

Term ConvertMatMulInteger(NodeContext& c) {
  return MatrixProduct(Centered(c, c.input(0), 2, 1), Centered(c, c.input(1), 3, 0));
}

Term ConvertQLinearMatMul(NodeContext& c) {
  const bool has_floats = IsFloat(c.input(kA).dtype()) || IsFloat(c.input(kB).dtype());
  const DType dtype = has_floats ? DType::kF32 : DType::kI32;
  const Term sums = MatrixProduct(Centered(c, c.input(kA), kAZero, 1, dtype),
                                  Centered(c, c.input(kB), kBZero, 0, dtype));
  return Requantize(c, sums, PerSlice(c.input(kAScale), 1), PerSlice(c.input(kBScale), 0));
}

Term ConvertConvInteger(NodeContext& c) {
  ABSL_RETURN_IF_ERROR(c.RequireRankAtLeast(0, 3));
  const int rank = c.input().rank();
  return Convolve(c, Centered(c, c.input(0), 2, rank - 2), Centered(c, c.input(1), 3, rank - 1));
}

Term ConvertQLinearConv(NodeContext& c) {
  ABSL_RETURN_IF_ERROR(c.RequireRankAtLeast(0, 3));
  const int rank = c.input().rank();
  const int channels = c.Flag("channels_last") ? rank - 1 : 1;
  const Term sums = Convolve(c, Centered(c, MoveAxis(c.input(kA), channels, 1), kAZero, rank - 2),
                             Centered(c, c.input(kB), kBZero, rank - 1));
  const Term y = Requantize(c, AddBias(c, sums, kBias), AsScalar(c.input(kAScale)),
                            PerSlice(c.input(kBScale), rank - 2));
  return MoveAxis(y, 1, channels);
}

std::set<DType> CodeTypes() {
  using enum DType;
  return {kI4, kU4, kI8, kU8, kI16, kU16, kI32};
}

Schema DequantizeLinearSchema() {
  return MakeSchema(
      {Typed("x", CodeTypes(), "Q"), Reals("x_scale"), Typed("x_zero_point?", CodeTypes(), "Q")}, 1,
      {{"axis", int64_t{1}}});
}

Schema QuantizeLinearSchema() {
  return MakeSchema({Reals("x"), Reals("y_scale"), Typed("y_zero_point?", CodeTypes())}, 1,
                    {{"axis", int64_t{1}}});
}

Schema QLinearConvSchema() {
  return MakeSchema({Bytes("x", "X"), Singles("x_scale"), Bytes("x_zero_point", "X"),
                     Bytes("w", "W"), Singles("w_scale"), Bytes("w_zero_point", "W"),
                     Singles("y_scale"), Bytes("y_zero_point", "Y"), Typed("B?", {DType::kI32})},
                    1, WindowAttributes({{"channels_last", kNo}, {"group", int64_t{1}}}));
}

constexpr Converter kConverters[] = {
    {"ConvInteger", ConvertConvInteger},
    {"DynamicQuantizeLinear", [](NodeContext& c) { return QuantizeDynamically(c.input()); }},
    {"DequantizeLinear", ConvertDequantizeLinear},
    {"MatMulInteger", ConvertMatMulInteger},
    {"QLinearConv", ConvertQLinearConv},
    {"QLinearMatMul", ConvertQLinearMatMul},
    {"QuantizeLinear", ConvertQuantizeLinear},
    {"com.microsoft.DequantizeLinear", ConvertDequantizeLinear, DequantizeLinearSchema},
    {"com.microsoft.QLinearConv", ConvertQLinearConv, QLinearConvSchema},
    {"com.microsoft.QuantizeLinear", ConvertQuantizeLinear, QuantizeLinearSchema},
};
const Registration kRegistration(kConverters);

}  // namespace

Term Centered(NodeContext& c, const Term& x, int zero_point, int trailing, DType dtype) {
  if (!c.has_input(zero_point)) return x.As(dtype);
  return x.As(dtype) - PerSlice(c.input(zero_point), trailing).As(dtype);
}

}  // namespace heddle::frontend::onnx_import
