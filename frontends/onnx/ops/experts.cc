// Mixtures of experts. Each token goes through the few feed-forward layers that its router picks,
// and reads only their weights.

#include <cmath>
#include <limits>
#include <numbers>
#include <optional>

#include "frontends/common/host_call.h"
#include "frontends/onnx/contrib_schema.h"
#include "frontends/onnx/converter.h"
#include "frontends/onnx/ops/quantization.h"

namespace heddle::frontend::onnx_import {
namespace {

// One layer of all the experts.
struct Layer {
  Term weights;  // [experts, outputs, inputs]
  std::optional<Term> bias;

  // `x` is [tokens, 1 or k, inputs], and `experts` is [tokens, k].
  Term Of(const Term& x, const Term& experts) const {
    const Term y = Matmul(Gather(weights, experts, 0), AppendAxes(x, 1));
    return bias ? RemoveAxis(y, 3) + Gather(Widen(*bias), experts, 0) : RemoveAxis(y, 3);
  }
};
using Layers = std::vector<Layer>;

Term Activated(NodeContext& c, const Layers& layers, const Term& x, const Term& experts) {
  ABSL_ASSIGN_OR_RETURN(
      const std::string kind,
      c.Choice("activation_type", {"relu", "gelu", "silu", "swiglu", "identity"}));
  const int64_t fusion = c.Int("swiglu_fusion");
  const double alpha = c.Float("activation_alpha");
  const double beta = c.Float("activation_beta");
  const double limit = c.Float("swiglu_limit");
  Term gate = layers[0].Of(x, experts);
  std::optional<Term> up;
  if (layers.size() == 3) up = layers[2].Of(x, experts);
  if (kind == "swiglu") {
    if (!up) {
      const Expr width = ir::Simplify(FloorDiv(gate.dim(2), 2));
      const int step = fusion == 2 ? 1 : 2;
      up = Slice(gate, 2, fusion == 2 ? width : 1, width, step);
      gate = Slice(gate, 2, 0, width, step);
    }
    gate = Min(gate, limit);
    return gate * Sigmoid(gate * alpha) * (Clamp(*up, -limit, limit) + beta);
  }
  if (kind == "relu") gate = Max(gate, 0);
  if (kind == "silu") gate = gate * Sigmoid(gate);
  if (kind == "gelu") {
    const Term odd = Tanh((gate + gate * gate * gate * 0.044715) * std::sqrt(2 / std::numbers::pi));
    gate = gate * 0.5 * (odd + 1);
  }
  return up ? gate * *up : gate;
}

// `shares`, if given, weighs the experts in place of the router's softmax.
Term Mix(NodeContext& c, const Layers& layers, const std::optional<Term>& shares) {
  if (c.Flag("use_sparse_mixer")) return Unsupported("\"use_sparse_mixer\" is not supported");
  ABSL_RETURN_IF_ERROR(c.RequireRankAtLeast(0, 2));
  ABSL_RETURN_IF_ERROR(c.RequireRank(1, 2));
  ABSL_ASSIGN_OR_RETURN(const int64_t k, c.Count("k"));
  Emitter& emitter = c.emitter();
  const Term logits = Widen(c.input(1));
  const Expr& tokens = logits.dim(0);
  ABSL_RETURN_IF_ERROR(c.Require(Le(k, logits.dim(1)), "k must not exceed the number of experts"));
  ABSL_ASSIGN_OR_RETURN(
      const Terms top,
      HostCall(emitter, "top_k", {logits, emitter.Size(k), emitter.Scalar(DType::kBool, true)},
               {{DType::kI64, {tokens, k}}}));
  const Term all =
      shares ? Widen(*shares)
             : Apply(ops::kSoftmax, {logits}, {{"axis", int64_t{1}}, {"log", int64_t{0}}});
  Term share = Apply(ops::kGatherElements, {all, top[0]}, {{"axis", int64_t{1}}});
  if (c.Flag("normalize_routing_weights")) share = share / Reduce(share, "add", {1});

  const Term x = Reshape(Widen(c.input()), {tokens, 1, c.input().shape().back()});
  const Term y = layers[1].Of(Activated(c, layers, x, top[0]), top[0]) * AppendAxes(share, 1);
  return Reshape(Reduce(y, "add", {1}), c.input().shape()).As(c.input().dtype());
}

std::optional<Term> Optional(const NodeContext& c, int input) {
  return c.has_input(input) ? std::optional(c.input(input)) : std::nullopt;
}

Term ConvertMoE(NodeContext& c) {
  Layers layers;
  for (int input = 2; input < 8 && c.has_input(input); input += 2) {
    ABSL_RETURN_IF_ERROR(c.RequireRank(input, 3));
    layers.push_back({Widen(c.input(input)), Optional(c, input + 1)});
  }
  return Mix(c, layers, std::nullopt);
}

Term ConvertQMoE(NodeContext& c) {
  constexpr int kFirstZeroPoint = 11;
  constexpr int kShares = 14;
  ABSL_RETURN_IF_ERROR(c.Choice("quant_type", {"int"}).status());
  const int64_t bits = c.Int("expert_weight_bits");
  if (bits != 2 && bits != 4 && bits != 8) return Unsupported("weights must have 2, 4 or 8 bits");
  if (c.Int("weights_prepacked") > 0) return Unsupported("prepacked weights are not supported");
  c.Ignore("accuracy_level");  // It permits less accuracy.
  c.Ignore("block_size");      // The scales' shape shows it.
  Layers layers;
  for (int i = 0; i < 3 && c.has_input(2 + 3 * i); ++i) {
    const int input = 2 + 3 * i;
    ABSL_RETURN_IF_ERROR(c.RequireRank(input, 3));
    if (!c.has_input(input + 1)) return Invalid("each layer's weights need scales");
    const Term codes = Fields(c.input(input), bits);
    const Term& given = c.input(input + 1);
    const Term scales = given.rank() == 2 ? AppendAxes(given, 1) : given;
    const Shape& shape = codes.shape();
    const std::optional<int64_t> block =
        ir::Simplify(FloorDiv(shape[2], scales.shape().back())).AsInt();
    if (scales.rank() != 3 || block < 1) return Invalid("the scales do not fit the weights");
    const auto spread = [&](const Term& x) {
      return PerBlock(BroadcastTo(x, {shape[0], shape[1], CeilDiv(shape[2], *block)}), shape, 2,
                      *block);
    };
    Term zero = c.emitter().Scalar(DType::kF32, 1 << (bits - 1));
    if (const std::optional<Term> packed = Optional(c, kFirstZeroPoint + i)) {
      const int last = given.rank() - 1;
      if (packed->rank() != given.rank()) return Invalid("the zero points do not fit the scales");
      zero =
          spread(Reshape(Slice(Fields(*packed, bits), last, 0, given.dim(last)), scales.shape()));
    }
    layers.push_back({Dequantize(codes, spread(scales), zero), Optional(c, input + 2)});
  }
  return Mix(c, layers, Optional(c, kShares));
}

Attributes CommonAttributes(Attributes more = {}) {
  more.insert({{"activation_alpha", 1.0},
               {"activation_beta", 0.0},
               {"activation_type", std::string("relu")},
               {"k", int64_t{1}},
               {"normalize_routing_weights", kNo},
               {"swiglu_fusion", kNo},
               {"swiglu_limit", std::numeric_limits<double>::infinity()},
               {"use_sparse_mixer", kNo}});
  return more;
}

Schema MoESchema() {
  return MakeSchema(
      {Reals("input"), Reals("router_probs"), Reals("fc1_experts_weights"),
       Reals("fc1_experts_bias?"), Reals("fc2_experts_weights"), Reals("fc2_experts_bias?"),
       Reals("fc3_experts_weights?"), Reals("fc3_experts_bias?")},
      1, CommonAttributes());
}

Schema QMoESchema() {
  const auto bytes = [](std::string_view name) { return Typed(name, {DType::kU8}); };
  return MakeSchema(
      {Reals("input"), Reals("router_probs"), bytes("fc1_experts_weights"),
       Reals("fc1_scales?", "S"), Reals("fc1_experts_bias?"), bytes("fc2_experts_weights"),
       Reals("fc2_scales?", "S"), Reals("fc2_experts_bias?"), bytes("fc3_experts_weights?"),
       Reals("fc3_scales?", "S"), Reals("fc3_experts_bias?"), bytes("fc1_zero_points?"),
       bytes("fc2_zero_points?"), bytes("fc3_zero_points?"), Reals("router_weights?")},
      1,
      CommonAttributes({{"accuracy_level", kNo},
                        {"block_size", kNo},
                        {"expert_weight_bits", int64_t{4}},
                        {"quant_type", std::string("int")},
                        {"weights_prepacked", int64_t{-1}}}));
}

constexpr Converter kConverters[] = {
    {"com.microsoft.MoE", ConvertMoE, MoESchema},
    {"com.microsoft.QMoE", ConvertQMoE, QMoESchema},
};
const Registration kRegistration(kConverters);

}  // namespace
}  // namespace heddle::frontend::onnx_import
