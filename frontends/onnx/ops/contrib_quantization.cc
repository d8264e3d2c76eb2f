// The ops of its own that ONNX Runtime's quantiser writes. Most are a float op between a
// dequantisation and a quantisation, and are imported as that.

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>

#include "frontends/onnx/contrib_schema.h"
#include "frontends/onnx/converter.h"
#include "frontends/onnx/ops/contraction.h"
#include "frontends/onnx/ops/pooling.h"
#include "frontends/onnx/ops/quantization.h"
#include "frontends/onnx/ops/window.h"

namespace heddle::frontend::onnx_import {
namespace {

// What an input stands for, by the scale and zero point that follow it.
Term Real(NodeContext& c, int input) {
  std::optional<Term> zero_point;
  if (c.has_input(input + 2)) zero_point = AsScalar(c.input(input + 2));
  return Dequantize(c.input(input), AsScalar(c.input(input + 1)), zero_point);
}

// Quantises by the input `scale` and the zero point after it. Without that, the result has the type
// of the first input.
Term Codes(NodeContext& c, const Term& y, int scale) {
  const Term zero_point = c.has_input(scale + 1) ? AsScalar(c.input(scale + 1))
                                                 : c.emitter().Scalar(c.input().dtype(), 0);
  return Quantize(y / AsScalar(c.input(scale)), zero_point);
}

Term ConvertQLinearLeakyRelu(NodeContext& c) {
  const Term x = Real(c, 0);
  return Codes(c, Select(Lt(x, 0), x * c.Float("alpha"), x), 3);
}

Term ConvertQLinearSoftmax(NodeContext& c) {
  const Shape& shape = c.input().shape();
  const int rank = c.input().rank();
  ABSL_ASSIGN_OR_RETURN(const int axis, c.Axis("axis", rank));
  // Before opset 13, Softmax treats all the dimensions from the axis on as one.
  const Shape merged = Join(Dims(shape, 0, axis), {Product(Dims(shape, axis, rank))});
  const Term y = Apply(ops::kSoftmax, {Reshape(Real(c, 0), c.Int("opset") < 13 ? merged : shape)},
                       {{"axis", int64_t{axis}}, {"log", int64_t{0}}});
  return Codes(c, Reshape(y, shape), 3);
}

Term ConvertQLinearConcat(NodeContext& c) {
  if (c.input_count() % 3 != 2) return Invalid("each part needs a scale and a zero point");
  ABSL_ASSIGN_OR_RETURN(const int axis, c.Axis("axis", c.input(2).rank()));
  Terms parts;
  for (int i = 2; i < c.input_count(); i += 3) parts.push_back(Codes(c, Real(c, i), 0));
  return Concat(parts, axis);
}

Term GlobalAveragePool(NodeContext&, const Term& x) { return Mean(x, AxisRange(2, x.rank())); }

template <Term (*Pool)(NodeContext&, const Term&)>
Term ConvertQLinearPool(NodeContext& c) {
  ABSL_RETURN_IF_ERROR(c.RequireRankAtLeast(0, 3));
  const int channels = c.Flag("channels_last") ? c.input().rank() - 1 : 1;
  const Term x = MoveAxis(Real(c, 0), channels, 1);
  ABSL_RETURN_IF_ERROR(x.status());
  return Codes(c, MoveAxis(Pool(c, x), 1, channels), 3);
}

Term ConvertQGemm(NodeContext& c) {
  enum Input : uint8_t { kA, kAScale, kAZero, kB, kBScale, kBZero, kBias, kYScale, kYZero };
  ABSL_RETURN_IF_ERROR(c.RequireRank(kA, 2));
  ABSL_RETURN_IF_ERROR(c.RequireRank(kB, 2));
  if (c.has_input(kYScale) != c.has_input(kYZero))
    return Invalid("the result's scale and zero point go together");
  const Term a = c.Flag("transA") ? Transpose(c.input(kA), {1, 0}) : c.input(kA);
  const Term b = c.Flag("transB") ? Transpose(c.input(kB), {1, 0}) : c.input(kB);
  Term sums = Matmul(Centered(c, a, kAZero, 1), Centered(c, b, kBZero, 0));
  if (c.has_input(kBias)) sums = sums + c.input(kBias);
  const Term scale = AsScalar(c.input(kAScale)) * PerSlice(c.input(kBScale), 0) * c.Float("alpha");
  const Term y = sums.As(DType::kF32) * scale;
  return c.has_input(kYScale) ? Codes(c, y, kYScale) : y;
}

// The product of `a`, which is centred, and input 1, as floats and plus the input `bias`.
Term ProductToFloat(NodeContext& c, const Term& a, const Term& a_scale, int b_scale, int b_zero,
                    int bias) {
  const Term sums = MatrixProduct(a, Centered(c, c.input(1), b_zero, 0));
  const Term scale = Widen(PerSlice(a_scale, 1)) * Widen(PerSlice(c.input(b_scale), 0));
  const Term y = (sums.As(DType::kF32) * scale).As(a_scale.dtype());
  return c.has_input(bias) ? y + c.input(bias) : y;
}

Term ConvertMatMulIntegerToFloat(NodeContext& c) {
  return ProductToFloat(c, Centered(c, c.input(0), 4, 1), c.input(2), 3, 5, 6);
}

Term ConvertDynamicQuantizeMatMul(NodeContext& c) {
  ABSL_ASSIGN_OR_RETURN(const Terms a, QuantizeDynamically(c.input()));
  return ProductToFloat(c, a[0].As(DType::kI32) - a[2].As(DType::kI32), a[1], 2, 3, 4);
}

}  // namespace

Term Fields(const Term& bytes, int64_t bits) {
  if (!bytes.ok() || bits == 8) return bytes;
  const DType dtype = bits == 4 ? DType::kU4 : DType::kU2;
  if (const Tensor* constant = ir::AsConstant(*bytes.result())) {
    Ints shape = constant->shape();
    shape.back() *= 8 / bits;
    return bytes.emitter().Constant({dtype, std::move(shape), constant->storage()});
  }
  Shape shape = bytes.shape();
  shape.back() = shape.back() * (8 / bits);
  return Compute({bytes}, shape, [&](TeInputs in, Exprs i) {
    const Expr shift = ir::Cast(DType::kU32, FloorMod(i.back(), 8 / bits) * bits);
    i.back() = FloorDiv(i.back(), 8 / bits);
    return ir::Cast(dtype, Make(ir::ExprKind::kShr, {ir::Cast(DType::kU32, in[0](i)), shift}));
  });
}

namespace {

absl::StatusOr<int64_t> ReadBits(NodeContext& c) {
  const int64_t bits = c.Int("bits");
  if (bits != 2 && bits != 4 && bits != 8) return Unsupported("\"bits\" must be 2, 4 or 8");
  return bits;
}

// Without zero points, fields count from the middle of their range.
Term Middle(NodeContext& c, int64_t bits) {
  return c.emitter().Scalar(DType::kF32, 1 << (bits - 1));
}

// What is left of `x` once each `block` along its last axis is bytes, with a scale of its own.
Term RoundedInBlocks(const Term& x, int64_t block) {
  const int axis = x.rank() - 1;
  const Term blocks = Reshape(
      x, Join(Dims(x.shape(), 0, axis), {ir::Simplify(FloorDiv(x.dim(axis), block)), block}));
  const Term peaks = Max(Reduce(Abs(blocks), "max", {axis + 1}), 1e-30);
  const Term codes = Reshape(Round(blocks * (127 / peaks)).As(DType::kI8), x.shape());
  return Dequantize(codes,
                    PerBlock(RemoveAxis(peaks, axis + 1) * (1.0 / 127), x.shape(), axis, block),
                    std::nullopt);
}

// Scales in f16's range are rounded to it. That leaves less to read, and is little beside the
// rounding of activations to 8 bits.
Term Halved(const Term& scales) {
  const Tensor* constant = ir::AsConstant(*scales.result());
  double largest = 0;
  for (int64_t i = 0; constant && i < constant->size(); ++i)
    largest = std::max(largest, std::fabs(constant->FloatAt(i)));
  return 0x1p-8 <= largest && largest <= 0x1p15 ? scales.As(DType::kF16) : scales;
}

// Each column of the weights is quantised in blocks, with a scale and a zero point for each.
Term ConvertMatMulNBits(NodeContext& c) {
  if (c.Flag("weight_prepacked")) return Unsupported("\"weight_prepacked\" is not supported");
  ABSL_ASSIGN_OR_RETURN(const int64_t bits, ReadBits(c));
  ABSL_ASSIGN_OR_RETURN(const int64_t rows, c.Count("K"));
  ABSL_ASSIGN_OR_RETURN(const int64_t columns, c.Count("N"));
  ABSL_ASSIGN_OR_RETURN(const int64_t block, c.Count("block_size"));
  if (block % 8 != 0) return Invalid("the size of a block must be a multiple of 8");
  const Expr blocks = ir::CeilDiv(rows, block);
  const auto fields = [&](int input, const Expr& count) {
    return Fields(Reshape(c.input(input), {columns, CeilDiv(count * bits, 8)}), bits);
  };
  const auto per_block = [&](const Term& x) {
    // GPTQ reorders the rows, and then says which block each is in.
    if (c.has_input(4))
      return Gather(x, Slice(Reshape(c.input(4), {c.input(4).type().size()}), 0, 0, rows), 1);
    return PerBlock(x, {columns, rows}, 1, block);
  };
  Term zero_point = Middle(c, bits);
  if (c.has_input(3)) {
    const bool packed = c.input(3).dtype() == DType::kU8;
    zero_point = per_block(packed ? fields(3, blocks) : Reshape(c.input(3), {columns, blocks}));
  }
  // The levels below this one permit less accuracy too, but for no gain.
  const bool takes_bytes = c.Int("accuracy_level") == 4 && rows % block == 0 && !c.has_input(4) &&
                           c.input().rank() > 0 && c.input().shape().back() == rows;
  const Term scales = Reshape(takes_bytes ? Halved(c.input(2)) : c.input(2), {columns, blocks});
  const Term weights =
      Dequantize(Slice(fields(1, blocks * block), 1, 0, rows), per_block(scales), zero_point);
  const Term x = c.input().As(DType::kF32);
  const Term y =
      MatrixProduct(takes_bytes ? RoundedInBlocks(x, block) : x, Transpose(weights, {1, 0}))
          .As(c.input().dtype());
  return c.has_input(5) ? y + c.Shaped(5, {columns}) : y;
}

// The weights of bitsandbytes: each four bits pick a number, which is scaled by its block's
// largest.
Term ConvertMatMulBnb4(NodeContext& c) {
  // A float of 1, 2 and 1 bits, and the quantiles of a normal distribution (Dettmers et al.,
  // QLoRA).
  constexpr double kFp4[] = {0, 1. / 192,  2. / 3,  1,  1. / 3,  0.5,  1. / 6,  0.25,
                             0, -1. / 192, -2. / 3, -1, -1. / 3, -0.5, -1. / 6, -0.25};
  constexpr double kNf4[] = {-1,          -0.69619280, -0.52507305,  -0.39491749,
                             -0.28444138, -0.18477343, -0.091050036, 0,
                             0.079580300, 0.16093020,  0.24611230,   0.33791524,
                             0.44070983,  0.56261700,  0.72295684,   1};
  c.Ignore("training_mode");
  ABSL_ASSIGN_OR_RETURN(const int64_t rows, c.Count("K"));
  ABSL_ASSIGN_OR_RETURN(const int64_t columns, c.Count("N"));
  ABSL_ASSIGN_OR_RETURN(const int64_t block, c.Count("block_size"));
  const int64_t kind = c.Int("quant_type");
  if (kind != 0 && kind != 1) return Invalid("\"quant_type\" must be 0 or 1");
  const Term numbers =
      c.emitter().Constant(Tensor::FromFloats(DType::kF32, {16}, kind == 0 ? kFp4 : kNf4));
  const Terms operands = {
      Reshape(c.input(1), {ir::CeilDiv(rows * columns, 2)}), numbers,
      Reshape(c.input(2), {ir::CeilDiv(rows * columns, block)}).As(DType::kF32)};
  const Term weights = Compute(operands, {columns, rows}, [&](TeInputs in, te::Indices i) {
    const Expr position = i[0] * rows + i[1];
    const Expr byte = ir::Cast(DType::kI64, in[0]({FloorDiv(position, 2)}));
    const Expr code = Select(Eq(FloorMod(position, 2), 0), FloorDiv(byte, 16), FloorMod(byte, 16));
    return in[1]({code}) * in[2]({FloorDiv(position, block)});
  });
  return MatrixProduct(c.input().As(DType::kF32),
                       c.Flag("transB") ? Transpose(weights, {1, 0}) : weights)
      .As(c.input().dtype());
}

Term ConvertGatherBlockQuantized(NodeContext& c) {
  ABSL_RETURN_IF_ERROR(c.RequireRankAtLeast(0, 1));
  const int rank = c.input().rank();
  ABSL_ASSIGN_OR_RETURN(const int64_t bits, ReadBits(c));
  ABSL_ASSIGN_OR_RETURN(const int gather_axis, c.Axis("gather_axis", rank));
  ABSL_ASSIGN_OR_RETURN(const int axis, c.Axis("quantize_axis", rank));
  ABSL_ASSIGN_OR_RETURN(const int64_t block, c.Count("block_size"));
  const bool packed = c.input().dtype() == DType::kU8;
  const Term codes = Fields(c.input(), packed ? bits : 8);
  ABSL_RETURN_IF_ERROR(codes.status());

  Shape blocks = codes.shape();
  blocks[axis] = CeilDiv(blocks[axis], block);
  std::optional<Term> zero_point;
  if (c.has_input(3)) {
    Shape stored = blocks;
    if (packed) stored.back() = CeilDiv(stored.back() * bits, 8);
    zero_point = Fields(c.Shaped(3, stored), packed ? bits : 8);
    zero_point = PerBlock(*zero_point, codes.shape(), axis, block);
  } else if (packed) {
    zero_point = Middle(c, bits);
  }
  const Term scale = PerBlock(c.Shaped(2, blocks), codes.shape(), axis, block);
  const Term table = Dequantize(codes, scale, zero_point);
  return Gather(table, c.input(1), gather_axis).As(c.input(2).dtype());
}

std::vector<Schema::Input> UnaryInputs() {
  return {Bytes("X"), Singles("X_scale"), Bytes("X_zero_point?"), Singles("Y_scale"),
          Bytes("Y_zero_point?")};
}

Schema DynamicQuantizeMatMulSchema() {
  return MakeSchema(
      {Singles("A"), Bytes("B"), Singles("b_scale"), Bytes("b_zero_point?"), Singles("bias?")}, 1);
}

Schema GatherBlockQuantizedSchema() {
  return MakeSchema(
      {Typed("data", {DType::kI4, DType::kU4, DType::kU8}, "Q"), Integers("indices"),
       Reals("scales"), Typed("zero_points?", {DType::kI4, DType::kU4, DType::kU8}, "Q")},
      1,
      {{"bits", int64_t{4}},
       {"block_size", int64_t{128}},
       {"gather_axis", kNo},
       {"quantize_axis", int64_t{1}}});
}

Schema MatMulBnb4Schema() {
  return MakeSchema({Reals("A"), Typed("B", {DType::kU8}), Reals("absmax")}, 1,
                    {{"training_mode", kNo}, {"transB", int64_t{1}}},
                    {"K", "N", "block_size", "quant_type"});
}

Schema MatMulIntegerToFloatSchema() {
  return MakeSchema({Bytes("A", "TA"), Bytes("B", "TB"), Reals("a_scale"), Reals("b_scale"),
                     Bytes("a_zero_point?", "TA"), Bytes("b_zero_point?", "TB"), Reals("bias?")},
                    1);
}

Schema MatMulNBitsSchema() {
  return MakeSchema({Reals("A"), Typed("B", {DType::kU8}), Reals("scales"),
                     Typed("zero_points?", {DType::kU8, DType::kF16, DType::kBF16, DType::kF32}),
                     Integers("g_idx?"), Reals("bias?")},
                    1, {{"accuracy_level", kNo}, {"bits", int64_t{4}}, {"weight_prepacked", kNo}},
                    {"K", "N", "block_size"});
}

Schema QGemmSchema() {
  return MakeSchema({Bytes("A", "TA"), Singles("a_scale"), Bytes("a_zero_point", "TA"),
                     Bytes("B", "TB"), Singles("b_scale"), Bytes("b_zero_point", "TB"),
                     Typed("C?", {DType::kI32}), Singles("y_scale?"), Bytes("y_zero_point?")},
                    1, {{"alpha", 1.0}, {"transA", kNo}, {"transB", kNo}});
}

Schema QLinearBinarySchema() {
  return MakeSchema(
      {Bytes("A"), Singles("A_scale"), Bytes("A_zero_point?"), Bytes("B"), Singles("B_scale"),
       Bytes("B_zero_point?"), Singles("C_scale"), Bytes("C_zero_point?")},
      1);
}

Schema QLinearAveragePoolSchema() {
  return MakeSchema(
      UnaryInputs(), 1,
      WindowAttributes({{"ceil_mode", kNo}, {"channels_last", kNo}, {"count_include_pad", kNo}}));
}

Schema QLinearConcatSchema() {
  const Schema::Input parts = Typed("inputs", {DType::kI8, DType::kU8, DType::kF32});
  Schema schema = MakeSchema({Singles("Y_scale"), Bytes("Y_zero_point"), parts}, 1, {}, {"axis"});
  schema.max_inputs = std::numeric_limits<int>::max();
  return schema;
}

Schema QLinearGlobalAveragePoolSchema() {
  return MakeSchema(UnaryInputs(), 1, {{"channels_last", kNo}});
}

Schema QLinearLeakyReluSchema() { return MakeSchema(UnaryInputs(), 1, {{"alpha", 0.01}}); }

Schema QLinearSigmoidSchema() { return MakeSchema(UnaryInputs(), 1); }

Schema QLinearSoftmaxSchema() {
  return MakeSchema(UnaryInputs(), 1, {{"axis", int64_t{-1}}}, {"opset"});
}

Schema QLinearWhereSchema() {
  return MakeSchema({Typed("condition", {DType::kBool}), Bytes("X"), Singles("x_scale"),
                     Bytes("x_zero_point"), Bytes("Y"), Singles("y_scale"), Bytes("y_zero_point"),
                     Singles("z_scale"), Bytes("z_zero_point")},
                    1);
}

constexpr Converter kConverters[] = {
    {"com.microsoft.DynamicQuantizeMatMul", ConvertDynamicQuantizeMatMul,
     DynamicQuantizeMatMulSchema},
    {"com.microsoft.GatherBlockQuantized", ConvertGatherBlockQuantized, GatherBlockQuantizedSchema},
    {"com.microsoft.MatMulBnb4", ConvertMatMulBnb4, MatMulBnb4Schema},
    {"com.microsoft.MatMulIntegerToFloat", ConvertMatMulIntegerToFloat, MatMulIntegerToFloatSchema},
    {"com.microsoft.MatMulNBits", ConvertMatMulNBits, MatMulNBitsSchema},
    {"com.microsoft.QGemm", ConvertQGemm, QGemmSchema},
    {"com.microsoft.QLinearAdd",
     [](NodeContext& c) { return Codes(c, Real(c, 0) + Real(c, 3), 6); }, QLinearBinarySchema},
    {"com.microsoft.QLinearAveragePool", ConvertQLinearPool<AveragePool>, QLinearAveragePoolSchema},
    {"com.microsoft.QLinearConcat", ConvertQLinearConcat, QLinearConcatSchema},
    {"com.microsoft.QLinearGlobalAveragePool", ConvertQLinearPool<GlobalAveragePool>,
     QLinearGlobalAveragePoolSchema},
    {"com.microsoft.QLinearLeakyRelu", ConvertQLinearLeakyRelu, QLinearLeakyReluSchema},
    {"com.microsoft.QLinearMul",
     [](NodeContext& c) { return Codes(c, Real(c, 0) * Real(c, 3), 6); }, QLinearBinarySchema},
    {"com.microsoft.QLinearSigmoid",
     [](NodeContext& c) { return Codes(c, Sigmoid(Real(c, 0)), 3); }, QLinearSigmoidSchema},
    {"com.microsoft.QLinearSoftmax", ConvertQLinearSoftmax, QLinearSoftmaxSchema},
    {"com.microsoft.QLinearWhere",
     [](NodeContext& c) { return Codes(c, Select(c.input(), Real(c, 1), Real(c, 4)), 7); },
     QLinearWhereSchema},
};
const Registration kRegistration(kConverters);

}  // namespace

}  // namespace heddle::frontend::onnx_import
