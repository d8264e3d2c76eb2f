// Normalisations. Those by mean and variance use `normalize`, which stays accurate when the mean
// dwarfs the spread. The standard's function bodies do not.

#include "frontends/common/axes.h"
#include "frontends/common/formulas.h"
#include "frontends/onnx/contrib_schema.h"
#include "frontends/onnx/converter.h"
#include "frontends/onnx/ops/quantization.h"

namespace heddle::frontend::onnx_import {
namespace {

// A vector input, lined up with axis 1 of a tensor of this shape.
Term PerChannel(NodeContext& c, int input, const Shape& shape) {
  return AppendAxes(c.Shaped(input, {shape[1]}), static_cast<int>(shape.size()) - 2);
}

// Each of these normalises the axes of `x` from `axis` on, and applies the inputs from `scale` on.
// They give the result, the mean and the reciprocal of the deviation, or fewer if the node has
// fewer.

Outputs LayerNorm(NodeContext& c, const Term& x, int axis, int scale) {
  ABSL_RETURN_IF_ERROR(x.status());
  ABSL_ASSIGN_OR_RETURN(const DType stash, c.Type("stash_type", DType::kF32));
  const Ints axes = AxisRange(axis, x.rank());
  const double epsilon = c.Float("epsilon");
  Term y = Normalize(x, axes, epsilon) * c.input(scale);
  if (c.has_input(scale + 1)) y = y + c.input(scale + 1);
  if (!c.has_output(1) && !c.has_output(2)) return Terms{y};
  const Term wide = Widen(x);
  const Term mean = Mean(wide, axes);
  return Terms{y, mean.As(stash), (1 / Sqrt(Variance(wide, mean, axes) + epsilon)).As(stash)};
}

Outputs RmsNorm(NodeContext& c, const Term& x, int axis, int scale) {
  ABSL_RETURN_IF_ERROR(x.status());
  ABSL_ASSIGN_OR_RETURN(const DType stash, c.Type("stash_type", DType::kF32));
  const Term wide = stash == DType::kF64 ? x.As(stash) : Widen(x);
  const Term deviation = Sqrt(Mean(wide * wide, AxisRange(axis, x.rank())) + c.Float("epsilon"));
  const Term y = (wide / deviation).As(c.input(scale).dtype()) * c.input(scale);
  ABSL_RETURN_IF_ERROR(y.status());
  return Terms{y, c.emitter().Zeros(stash, deviation.shape()), (1 / deviation).As(stash)};
}

Outputs ConvertLayerNormalization(NodeContext& c) {
  ABSL_ASSIGN_OR_RETURN(const int axis, c.Axis("axis", c.input().rank()));
  return LayerNorm(c, c.input(), axis, 1);
}

Outputs ConvertRmsNormalization(NodeContext& c) {
  ABSL_ASSIGN_OR_RETURN(const int axis, c.Axis("axis", c.input().rank()));
  ABSL_ASSIGN_OR_RETURN(const Terms y, RmsNorm(c, c.input(), axis, 1));
  return Terms{y[0], y[2]};
}

// Normalises the sum of an input, a skip connection and the input `Bias`, and gives that sum too.
template <Outputs (*Norm)(NodeContext&, const Term&, int, int), int Bias>
Outputs ConvertSkipNormalization(NodeContext& c) {
  ABSL_RETURN_IF_ERROR(c.RequireRankAtLeast(0, 1));
  const Term biased = c.has_input(Bias) ? c.input(0) + c.input(Bias) : c.input(0);
  const Term sum = Reshape(biased + c.input(1), c.input().shape());
  ABSL_ASSIGN_OR_RETURN(Terms outputs, Norm(c, sum, c.input().rank() - 1, 2));
  outputs.resize(4, sum);
  return outputs;
}

// If the weights, which are inputs 2 to 6, are quantised, their scales and then their zero points
// follow the mask.
template <bool Quantized>
Outputs ConvertEmbedLayerNormalization(NodeContext& c) {
  Emitter& emitter = c.emitter();
  const auto weight = [&](int input) -> Term {
    if (!Quantized) return c.input(input);
    if (!c.has_input(input + 6) || !c.has_input(input + 11))
      return Invalid("each embedding needs a scale and a zero point");
    return Dequantize(c.input(input), AsScalar(c.input(input + 6)), AsScalar(c.input(input + 11)));
  };
  c.Ignore("mask_index_type");  // It only tells whether that output is wanted.
  ABSL_RETURN_IF_ERROR(c.RequireRank(0, 2));
  ABSL_RETURN_IF_ERROR(c.RequireRank(2, 2));
  if (c.has_input(1) != c.has_input(4)) return Invalid("segments and their embedding go together");
  const Shape& tokens = c.input().shape();
  const Term positions = !Quantized && c.has_input(8) ? c.input(8) : emitter.Iota(tokens[1]);
  Term sum = Gather(weight(2), c.input(0), 0) + Gather(weight(3), positions, 0);
  if (c.has_input(1)) sum = sum + Gather(weight(4), c.Shaped(1, tokens), 0);
  const Term lengths =
      c.has_input(7) ? RemoveAxis(Reduce(Eq(c.Shaped(7, tokens), 1).As(DType::kI32), "add", {1}), 1)
                     : emitter.Zeros(DType::kI32, {tokens[0]});
  return Terms{Normalize(sum, {2}, c.Float("epsilon")) * weight(5) + weight(6), lengths, sum};
}

Term ConvertInstanceNormalization(NodeContext& c) {
  ABSL_RETURN_IF_ERROR(c.RequireRankAtLeast(0, 3));
  const Term& x = c.input();
  return Normalize(x, AxisRange(2, x.rank()), c.Float("epsilon")) * PerChannel(c, 1, x.shape()) +
         PerChannel(c, 2, x.shape());
}

Term ConvertGroupNormalization(NodeContext& c) {
  ABSL_RETURN_IF_ERROR(c.RequireRankAtLeast(0, 2));
  const Term& x = c.input();
  ABSL_ASSIGN_OR_RETURN(const int64_t groups, c.Count("num_groups"));
  ABSL_RETURN_IF_ERROR(c.Require(Eq(FloorMod(x.dim(1), groups), 0),
                                 "the number of groups must divide the number of channels"));
  c.Ignore("stash_type");  // `normalize` widens by itself.

  const Shape grouped = {x.dim(0), groups,
                         FloorDiv(x.dim(1), groups) * Product(Dims(x.shape(), 2, x.rank()))};
  // The scale and bias are per group in opset 18, and per channel from opset 21.
  const Shape& affine = c.version() < 21 ? grouped : x.shape();
  const Term y = Reshape(Normalize(Reshape(x, grouped), {2}, c.Float("epsilon")), affine);
  return Reshape(y * PerChannel(c, 1, affine) + PerChannel(c, 2, affine), x.shape());
}

Outputs ConvertBatchNormalization(NodeContext& c) {
  ABSL_RETURN_IF_ERROR(c.RequireRankAtLeast(0, 2));
  const Term& x = c.input();
  const DType wide = Widened(x.dtype());
  const double epsilon = c.Float("epsilon");
  const double momentum = c.Float("momentum");
  c.Ignore("is_test");  // Before opset 14, training shows in extra outputs, which are refused.

  // Without `spatial`, there are parameters for each activation instead of each channel.
  const bool spatial = c.Flag("spatial", true) || c.input(1).rank() == 1;
  const auto parameter = [&](int input) {
    return (spatial ? PerChannel(c, input, x.shape())
                    : c.Shaped(input, Dims(x.shape(), 1, x.rank())))
        .As(wide);
  };
  const Term input = x.As(wide);
  if (!c.Flag("training_mode")) {
    const Term factor = parameter(1) / Sqrt(parameter(4) + epsilon);
    return Terms{(input * factor + (parameter(2) - parameter(3) * factor)).As(x.dtype())};
  }

  Ints axes = AxisRange(0, x.rank());
  axes.erase(axes.begin() + 1);
  const auto running = [&](int index, const Term& batch) {
    const Term updated = parameter(index) * momentum + batch * (1 - momentum);
    return Reshape(updated, {x.dim(1)}).As(c.input(index).dtype());
  };
  const Term y = Normalize(input, axes, epsilon) * parameter(1) + parameter(2);
  const Term mean = Mean(input, axes);
  return Terms{y.As(x.dtype()), running(3, mean), running(4, Variance(input, mean, axes))};
}

Term ConvertMeanVarianceNormalization(NodeContext& c) {
  const Term x = Widen(c.input());
  ABSL_ASSIGN_OR_RETURN(Exprs given, c.Sizes(1, "axes"));
  // The experimental op before opset 9 takes images.
  if (c.version() < 9) given = c.Flag("across_channels") ? Exprs{0, 1, 2, 3} : Exprs{0, 2, 3};
  ABSL_ASSIGN_OR_RETURN(given, NormalizeAxes(c.emitter(), given, c.input().rank()));
  const Ints axes = *AsConstants(given);
  const Term mean = Mean(x, axes);
  if (!c.Flag("normalize_variance", true)) return (x - mean).As(c.input().dtype());
  return ((x - mean) / (Sqrt(Variance(x, mean, axes)) + 1e-9)).As(c.input().dtype());
}

Term ConvertImageScaler(NodeContext& c) {
  ABSL_RETURN_IF_ERROR(c.RequireRankAtLeast(0, 2));
  const Term& x = c.input();
  const Floats bias = c.Get<Floats>("bias");
  const Term scaled = x * c.Float("scale");
  if (bias.empty()) return scaled;
  ABSL_RETURN_IF_ERROR(c.Require(Eq(x.dim(1), bias.size()), "it needs a bias for each channel"));
  return scaled +
         AppendAxes(c.emitter().Constant(Tensor::FromFloats(x.dtype(), {std::ssize(bias)}, bias)),
                    x.rank() - 2);
}

Term ConvertLpNormalization(NodeContext& c) {
  ABSL_ASSIGN_OR_RETURN(const int axis, c.Axis("axis", c.input().rank()));
  const int64_t p = c.Int("p");
  if (p != 1 && p != 2) return Invalid("p must be 1 or 2, but is ", p);
  const Term x = Widen(c.input());
  const Term norm = p == 1 ? Reduce(Abs(x), "add", {axis}) : Sqrt(Reduce(x * x, "add", {axis}));
  return Select(Eq(norm, 0), 0, x / norm).As(c.input().dtype());
}

Term ConvertLrn(NodeContext& c) {
  ABSL_RETURN_IF_ERROR(c.RequireRankAtLeast(0, 2));
  ABSL_ASSIGN_OR_RETURN(const int64_t size, c.Count("size"));
  const Term x = Widen(c.input());
  const Term energy = Compute({x}, x.shape(), [&](TeInputs in, te::Indices i) {
    const ir::Axis k = ir::MakeAxis("k", size);
    Exprs source = i;
    source[1] = i[1] + k.var - (size - 1) / 2;
    const Expr value = If(InRange(source[1], x.dim(1)), in[0](source), ir::Constant(x.dtype(), 0));
    return te::Sum(value * value, {k});
  });
  const Term base = energy * (c.Float("alpha") / static_cast<double>(size)) + c.Float("bias");
  return (x / Pow(base, c.Float("beta"))).As(c.input().dtype());
}

// ONNX Runtime puts two of these into every opset of the default domain.
Attributes NormDefaults() {
  return {{"axis", int64_t{-1}}, {"epsilon", 1e-5}, {"stash_type", int64_t{1}}};
}

Schema LayerNormalizationSchema() {
  return MakeSchema({Reals("X"), Reals("Scale"), Reals("B?")}, 3, NormDefaults());
}

Schema SimplifiedLayerNormalizationSchema() {
  return MakeSchema({Reals("X"), Reals("scale", "V")}, 2, NormDefaults());
}

Schema EmbedLayerNormalizationSchema() {
  return MakeSchema({Integers("input_ids"), Integers("segment_ids?"), Reals("word_embedding"),
                     Reals("position_embedding"), Reals("segment_embedding?"), Reals("gamma"),
                     Reals("beta"), Integers("mask?"), Integers("position_ids?")},
                    3, {{"epsilon", 1e-12}, {"mask_index_type", kNo}});
}

Schema QEmbedLayerNormalizationSchema() {
  return MakeSchema(
      {Integers("input_ids"), Integers("segment_ids?"), Bytes("word_embedding"),
       Bytes("position_embedding"), Bytes("segment_embedding?"), Bytes("gamma"), Bytes("beta"),
       Integers("mask?"), Singles("word_embedding_scale"), Singles("position_embedding_scale"),
       Singles("segment_embedding_scale?"), Singles("gamma_scale"), Singles("beta_scale"),
       Bytes("word_embedding_zero_point"), Bytes("position_embedding_zero_point"),
       Bytes("segment_embedding_zero_point?"), Bytes("gamma_zero_point"), Bytes("beta_zero_point")},
      2, {{"epsilon", 1e-12}, {"mask_index_type", kNo}});
}

Schema SkipLayerNormalizationSchema() {
  return MakeSchema({Reals("input"), Reals("skip"), Reals("gamma"), Reals("beta?"), Reals("bias?")},
                    4, {{"epsilon", 1e-12}});
}

Schema SkipSimplifiedLayerNormalizationSchema() {
  return MakeSchema({Reals("input"), Reals("skip"), Reals("gamma"), Reals("bias?")}, 4,
                    {{"epsilon", 1e-12}});
}

Schema ImageScalerSchema() {
  return MakeSchema({Reals("input")}, 1, {{"bias", Floats()}, {"scale", 1.0}});
}

Schema MeanVarianceNormalizationSchema() {
  return MakeSchema({Reals("input")}, 1,
                    {{"across_channels", kNo}, {"normalize_variance", int64_t{1}}});
}

constexpr Converter kConverters[] = {
    {"BatchNormalization", ConvertBatchNormalization},
    {"GroupNormalization", ConvertGroupNormalization},
    {"ImageScaler", ConvertImageScaler, ImageScalerSchema},
    {"InstanceNormalization", ConvertInstanceNormalization},
    {"LRN", ConvertLrn},
    {"LayerNormalization", ConvertLayerNormalization, LayerNormalizationSchema},
    {"LpNormalization", ConvertLpNormalization},
    {"MeanVarianceNormalization", ConvertMeanVarianceNormalization,
     MeanVarianceNormalizationSchema},
    {"RMSNormalization", ConvertRmsNormalization},
    {"SimplifiedLayerNormalization", ConvertRmsNormalization, SimplifiedLayerNormalizationSchema},
    {"com.microsoft.EmbedLayerNormalization", ConvertEmbedLayerNormalization<false>,
     EmbedLayerNormalizationSchema},
    {"com.microsoft.QEmbedLayerNormalization", ConvertEmbedLayerNormalization<true>,
     QEmbedLayerNormalizationSchema},
    {"com.microsoft.SkipLayerNormalization", ConvertSkipNormalization<LayerNorm, 4>,
     SkipLayerNormalizationSchema},
    {"com.microsoft.SkipSimplifiedLayerNormalization", ConvertSkipNormalization<RmsNorm, 3>,
     SkipSimplifiedLayerNormalizationSchema},
};
const Registration kRegistration(kConverters);

}  // namespace

}  // namespace heddle::frontend::onnx_import
