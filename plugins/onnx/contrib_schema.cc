#include "plugins/onnx/contrib_schema.h"

#include <initializer_list>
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

Schemas AllSchemas() {
  constexpr int64_t kNo = 0;
  const Attributes norm = {{"axis", int64_t{-1}}, {"epsilon", 1e-5}, {"stash_type", int64_t{1}}};
  const Attributes skip_norm = {{"epsilon", 1e-12}};

  Schemas all;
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
  all["com.microsoft.MatMulNBits"] =
      Define({Real("A"), Typed("B", {kU8}), Real("scales"),
              Typed("zero_points?", {kU8, kF16, kBF16, kF32}), Index("g_idx?"), Real("bias?")},
             1, {{"accuracy_level", kNo}, {"bits", int64_t{4}}, {"weight_prepacked", kNo}},
             {"K", "N", "block_size"});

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
