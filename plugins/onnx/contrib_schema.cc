#include "plugins/onnx/contrib_schema.h"

#include <initializer_list>
#include <limits>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/strings/strip.h"

namespace heddle::onnx_import {
namespace {

using enum DType;
using Input = Schema::Input;

// A name that ends in "?" is that of an optional input.
Input Typed(std::string_view name, std::set<DType> dtypes, std::string variable = "") {
  const bool optional = absl::ConsumeSuffix(&name, "?");
  return {.name = std::string(name),
          .optional = optional,
          .dtypes = std::move(dtypes),
          .type_variable = std::move(variable)};
}
Input Real(std::string_view name, std::string variable = "T") {
  return Typed(name, {kF16, kBF16, kF32, kF64}, std::move(variable));
}
Input Index(std::string_view name) { return Typed(name, {kI32, kI64}); }
// Stands for the rest of the inputs, which the converter refuses.
Input Further() { return Typed("further?", {kI32, kI64, kF16, kBF16, kF32, kF64}); }

// An attribute's default also gives its kind. Those in `required` are integers.
std::shared_ptr<const Schema> Define(std::vector<Input> inputs, int outputs,
                                     Attributes defaults = {},
                                     std::initializer_list<const char*> required = {}) {
  constexpr int kMostInputs = 32;
  Schema schema;
  schema.version = 1;
  for (int i = 0; i < std::ssize(inputs); ++i) {
    if (!inputs[i].optional) schema.min_inputs = i + 1;
  }
  schema.max_inputs =
      inputs.back().name == Further().name ? kMostInputs : static_cast<int>(inputs.size());
  schema.inputs = std::move(inputs);
  schema.min_outputs = 1;
  schema.max_outputs = outputs;
  for (const auto& [name, value] : defaults) schema.attributes[name] = {.kind = value.index()};
  for (const char* name : required) {
    schema.attributes[name] = {.kind = Attribute(int64_t{}).index(), .required = true};
  }
  schema.defaults = std::move(defaults);
  return std::make_shared<const Schema>(std::move(schema));
}

using Schemas = std::map<std::string_view, std::shared_ptr<const Schema>>;

constexpr int64_t kNo = 0;

Input Bytes(std::string_view name, std::string variable = "T") {
  return Typed(name, {kI8, kU8}, std::move(variable));
}
Input Float(std::string_view name) { return Typed(name, {kF32}); }

// The ops whose operands and result each come with a scale and a zero point.
void AddQLinearSchemas(Schemas& all) {
  const std::vector<Input> unary = {Bytes("X"), Float("X_scale"), Bytes("X_zero_point?"),
                                    Float("Y_scale"), Bytes("Y_zero_point?")};
  all["com.microsoft.QLinearSigmoid"] = Define(unary, 1);
  all["com.microsoft.QLinearLeakyRelu"] = Define(unary, 1, {{"alpha", 0.01}});
  all["com.microsoft.QLinearSoftmax"] = Define(unary, 1, {{"axis", int64_t{-1}}}, {"opset"});
  all["com.microsoft.QLinearGlobalAveragePool"] = Define(unary, 1, {{"channels_last", kNo}});
  all["com.microsoft.QLinearAveragePool"] = Define(unary, 1,
                                                   {{"auto_pad", std::string("NOTSET")},
                                                    {"ceil_mode", kNo},
                                                    {"channels_last", kNo},
                                                    {"count_include_pad", kNo},
                                                    {"kernel_shape", Ints()},
                                                    {"pads", Ints()},
                                                    {"strides", Ints()}});
  all["com.microsoft.QLinearAdd"] = all["com.microsoft.QLinearMul"] =
      Define({Bytes("A"), Float("A_scale"), Bytes("A_zero_point?"), Bytes("B"), Float("B_scale"),
              Bytes("B_zero_point?"), Float("C_scale"), Bytes("C_zero_point?")},
             1);
  all["com.microsoft.QLinearWhere"] = Define(
      {Typed("condition", {kBool}), Bytes("X"), Float("x_scale"), Bytes("x_zero_point"), Bytes("Y"),
       Float("y_scale"), Bytes("y_zero_point"), Float("z_scale"), Bytes("z_zero_point")},
      1);
  all["com.microsoft.QGemm"] =
      Define({Bytes("A", "TA"), Float("a_scale"), Bytes("a_zero_point", "TA"), Bytes("B", "TB"),
              Float("b_scale"), Bytes("b_zero_point", "TB"), Typed("C?", {kI32}), Float("y_scale?"),
              Bytes("y_zero_point?")},
             1, {{"alpha", 1.0}, {"transA", kNo}, {"transB", kNo}});

  Schema concat =
      *Define({Float("Y_scale"), Bytes("Y_zero_point"), Typed("inputs", {kI8, kU8, kF32})}, 1, {},
              {"axis"});
  concat.max_inputs = std::numeric_limits<int>::max();
  all["com.microsoft.QLinearConcat"] = std::make_shared<const Schema>(std::move(concat));
}

void AddQuantizedLayerSchemas(Schemas& all) {
  all["com.microsoft.QAttention"] =
      Define({Bytes("input", "T1"), Bytes("weight", "T2"), Real("bias"), Real("input_scale"),
              Real("weight_scale"), Index("mask_index?"), Bytes("input_zero_point?", "T1"),
              Bytes("weight_zero_point?", "T2"), Real("past?")},
             2,
             {{"do_rotary", kNo},
              {"mask_filter_value", -10000.0},
              {"past_present_share_buffer", kNo},
              {"scale", 0.0},
              {"unidirectional", kNo}},
             {"num_heads"});
  all["com.microsoft.QEmbedLayerNormalization"] = Define(
      {Index("input_ids"), Index("segment_ids?"), Bytes("word_embedding"),
       Bytes("position_embedding"), Bytes("segment_embedding?"), Bytes("gamma"), Bytes("beta"),
       Index("mask?"), Float("word_embedding_scale"), Float("position_embedding_scale"),
       Float("segment_embedding_scale?"), Float("gamma_scale"), Float("beta_scale"),
       Bytes("word_embedding_zero_point"), Bytes("position_embedding_zero_point"),
       Bytes("segment_embedding_zero_point?"), Bytes("gamma_zero_point"), Bytes("beta_zero_point")},
      2, {{"epsilon", 1e-12}, {"mask_index_type", kNo}});
  all["com.microsoft.DynamicQuantizeLSTM"] =
      Define({Float("X"), Bytes("W"), Bytes("R"), Float("B?"), Index("sequence_lens?"),
              Float("initial_h?"), Float("initial_c?"), Float("P?"), Float("W_scale"),
              Bytes("W_zero_point"), Float("R_scale"), Bytes("R_zero_point")},
             3,
             {{"activation_alpha", Floats()},
              {"activation_beta", Floats()},
              {"activations", Strings()},
              {"clip", 0.0},
              {"direction", std::string("forward")},
              {"hidden_size", int64_t{0}},
              {"input_forget", kNo}});
}

void AddQuantizationSchemas(Schemas& all) {
  const std::set<DType> codes = {kI4, kU4, kI8, kU8, kI16, kU16, kI32};
  all["com.microsoft.QuantizeLinear"] = Define(
      {Real("x"), Real("y_scale"), Typed("y_zero_point?", codes)}, 1, {{"axis", int64_t{1}}});
  all["com.microsoft.DequantizeLinear"] =
      Define({Typed("x", codes, "Q"), Real("x_scale"), Typed("x_zero_point?", codes, "Q")}, 1,
             {{"axis", int64_t{1}}});
  all["com.microsoft.DynamicQuantizeMatMul"] =
      Define({Float("A"), Bytes("B"), Float("b_scale"), Bytes("b_zero_point?"), Float("bias?")}, 1);
  all["com.microsoft.MatMulIntegerToFloat"] =
      Define({Bytes("A", "TA"), Bytes("B", "TB"), Real("a_scale"), Real("b_scale"),
              Bytes("a_zero_point?", "TA"), Bytes("b_zero_point?", "TB"), Real("bias?")},
             1);
  all["com.microsoft.MatMulNBits"] =
      Define({Real("A"), Typed("B", {kU8}), Real("scales"),
              Typed("zero_points?", {kU8, kF16, kBF16, kF32}), Index("g_idx?"), Real("bias?")},
             1, {{"accuracy_level", kNo}, {"bits", int64_t{4}}, {"weight_prepacked", kNo}},
             {"K", "N", "block_size"});
  all["com.microsoft.GatherBlockQuantized"] =
      Define({Typed("data", {kI4, kU4, kU8}, "Q"), Index("indices"), Real("scales"),
              Typed("zero_points?", {kI4, kU4, kU8}, "Q")},
             1,
             {{"bits", int64_t{4}},
              {"block_size", int64_t{128}},
              {"gather_axis", kNo},
              {"quantize_axis", int64_t{1}}});
}

Schemas AllSchemas() {
  const Attributes norm = {{"axis", int64_t{-1}}, {"epsilon", 1e-5}, {"stash_type", int64_t{1}}};
  const Attributes skip_norm = {{"epsilon", 1e-12}};

  Schemas all;
  AddQLinearSchemas(all);
  AddQuantizedLayerSchemas(all);
  AddQuantizationSchemas(all);
  all["LayerNormalization"] = Define({Real("X"), Real("Scale"), Real("B?")}, 3, norm);
  all["SimplifiedLayerNormalization"] = Define({Real("X"), Real("scale", "V")}, 2, norm);
  all["com.microsoft.SkipLayerNormalization"] = Define(
      {Real("input"), Real("skip"), Real("gamma"), Real("beta?"), Real("bias?")}, 4, skip_norm);
  all["com.microsoft.SkipSimplifiedLayerNormalization"] =
      Define({Real("input"), Real("skip"), Real("gamma"), Real("bias?")}, 4, skip_norm);
  all["com.microsoft.EmbedLayerNormalization"] =
      Define({Index("input_ids"), Index("segment_ids?"), Real("word_embedding"),
              Real("position_embedding"), Real("segment_embedding?"), Real("gamma"), Real("beta"),
              Index("mask?"), Index("position_ids?")},
             3, {{"epsilon", 1e-12}, {"mask_index_type", kNo}});

  all["com.microsoft.Gelu"] = Define({Real("X")}, 1);
  all["com.microsoft.BiasGelu"] = Define({Real("A"), Real("B")}, 1);
  all["com.microsoft.FastGelu"] = Define({Real("X"), Real("bias?")}, 1);
  all["com.microsoft.QuickGelu"] = Define({Real("X")}, 1, {{"alpha", 1.702}});

  all["com.microsoft.FusedMatMul"] = Define({Real("A"), Real("B")}, 1,
                                            {{"alpha", 1.0},
                                             {"transA", kNo},
                                             {"transB", kNo},
                                             {"transBatchA", kNo},
                                             {"transBatchB", kNo}});
  all["com.microsoft.FusedGemm"] = Define({Real("A"), Real("B"), Real("C?")}, 1,
                                          {{"activation", std::string()},
                                           {"activation_alpha", 0.0},
                                           {"activation_beta", 0.0},
                                           {"activation_gamma", 0.0},
                                           {"alpha", 1.0},
                                           {"beta", 1.0},
                                           {"transA", kNo},
                                           {"transB", kNo}});
  all["com.microsoft.FusedConv"] = Define({Real("X"), Real("W"), Real("B?"), Real("Z?")}, 1,
                                          {{"activation", std::string()},
                                           {"activation_params", Floats()},
                                           {"auto_pad", std::string("NOTSET")},
                                           {"dilations", Ints()},
                                           {"group", int64_t{1}},
                                           {"kernel_shape", Ints()},
                                           {"pads", Ints()},
                                           {"strides", Ints()}});

  all["com.microsoft.Attention"] =
      Define({Real("input"), Real("weights"), Real("bias?"), Index("mask_index?"), Real("past?"),
              Real("attention_bias?"), Further()},
             2,
             {{"do_rotary", kNo},
              {"mask_filter_value", -10000.0},
              {"past_present_share_buffer", kNo},
              {"qkv_hidden_sizes", Ints()},
              {"rotary_embedding_dim", kNo},
              {"scale", 0.0},
              {"unidirectional", kNo}},
             {"num_heads"});
  all["com.microsoft.MultiHeadAttention"] = Define(
      {Real("query"), Real("key?"), Real("value?"), Real("bias?"), Index("key_padding_mask?"),
       Real("attention_bias?"), Real("past_key?"), Real("past_value?"), Further()},
      4, {{"mask_filter_value", -10000.0}, {"scale", 0.0}, {"unidirectional", kNo}}, {"num_heads"});
  all["com.microsoft.GroupQueryAttention"] =
      Define({Real("query"), Real("key?"), Real("value?"), Real("past_key?"), Real("past_value?"),
              Index("seqlens_k"), Index("total_sequence_length"), Real("cos_cache?"),
              Real("sin_cache?"), Further()},
             4,
             {{"do_rotary", kNo},
              {"local_window_size", int64_t{-1}},
              {"qk_output", kNo},
              {"rotary_interleaved", kNo},
              {"scale", 0.0},
              {"smooth_softmax", kNo},
              {"softcap", 0.0}},
             {"kv_num_heads", "num_heads"});
  all["com.microsoft.RotaryEmbedding"] =
      Define({Real("input"), Index("position_ids"), Real("cos_cache"), Real("sin_cache")}, 1,
             {{"interleaved", kNo},
              {"is_packed_batching", kNo},
              {"num_heads", kNo},
              {"rotary_embedding_dim", kNo},
              {"scale", 1.0}});
  return all;
}

}  // namespace

std::shared_ptr<const Schema> ContribSchema(std::string_view op) {
  static const absl::NoDestructor kSchemas(AllSchemas());
  const auto found = kSchemas->find(op);
  return found == kSchemas->end() ? nullptr : found->second;
}

}  // namespace heddle::onnx_import
