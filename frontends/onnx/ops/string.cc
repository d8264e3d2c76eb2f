// Ops on the text of strings. Those that only move or compare strings treat them as any element.

#include <string>

#include "absl/strings/match.h"
#include "frontends/common/cast.h"
#include "frontends/common/host_call.h"
#include "frontends/onnx/contrib_schema.h"
#include "frontends/onnx/converter.h"

namespace heddle::frontend::onnx_import {
namespace {

Term ConvertStringConcat(NodeContext& c) {
  ABSL_ASSIGN_OR_RETURN(const Shape shape,
                        c.emitter().Broadcast(c.input(0).shape(), c.input(1).shape()));
  return MapOnHost("join_strings", {BroadcastTo(c.input(0), shape), BroadcastTo(c.input(1), shape)},
                   DType::kString);
}

Outputs ConvertStringSplit(NodeContext& c) {
  Emitter& emitter = c.emitter();
  const Term& x = c.input();
  const Expr count = x.type().size();
  const Expr most = emitter.FreshSymbol("parts");
  ABSL_ASSIGN_OR_RETURN(
      const Terms results,
      HostCall(emitter, "split_strings",
               {Reshape(x, {count}), emitter.Text(c.Get<std::string>("delimiter")),
                emitter.Size(c.Int("maxsplit", -1))},
               {{DType::kString, {count, most}}, {DType::kI64, {count}}}));
  return Terms{Reshape(results[0], Join(x.shape(), {most})), Reshape(results[1], x.shape())};
}

Term ConvertRegexFullMatch(NodeContext& c) {
  return MapOnHost("match_strings", {c.input(), c.emitter().Text(c.Get<std::string>("pattern"))},
                   DType::kBool);
}

Term ConvertStringNormalizer(NodeContext& c) {
  Emitter& emitter = c.emitter();
  const Term& x = c.input();
  ABSL_RETURN_IF_ERROR(c.RequireRankAtLeast(0, 1));
  const auto locale = c.Get<std::string>("locale");
  if (absl::StartsWith(locale, "tr") || absl::StartsWith(locale, "az")) {
    return Unsupported("the locale \"", locale, "\" has case rules of its own");
  }
  ABSL_ASSIGN_OR_RETURN(const std::string action,
                        c.Choice("case_change_action", {"NONE", "LOWER", "UPPER"}));
  const auto flag = [&](bool value) { return emitter.Scalar(DType::kBool, value ? 1 : 0); };
  const Shape leading(x.rank() - 1, 1);
  const Term words = Reshape(c.Shaped(0, Join(leading, {x.shape().back()})), {x.shape().back()});
  const Expr count = emitter.FreshSymbol("words");
  ABSL_ASSIGN_OR_RETURN(const Terms kept,
                        HostCall(emitter, "remove_stopwords",
                                 {words, emitter.Texts(c.Get<Strings>("stopwords")),
                                  flag(c.Flag("is_case_sensitive"))},
                                 {{DType::kString, {count}}}));
  const Term y = Reshape(kept[0], Join(leading, {count}));
  if (action == "NONE") return y;
  return MapOnHost("change_case", {y, flag(action == "UPPER")}, DType::kString);
}

Term ConvertTokenizer(NodeContext& c) {
  Emitter& emitter = c.emitter();
  const Term& x = c.input();
  const auto expression = c.Get<std::string>("tokenexp");
  Strings patterns = c.Get<Strings>("separators");
  if (expression.empty() == patterns.empty())
    return Invalid("it needs either separators or tokenexp");
  // Both of these stand for single characters, even line ends.
  const bool by_character = expression == "." || patterns == Strings{""};
  if (patterns.empty() || by_character) patterns = {by_character ? "(?s)." : expression};
  ABSL_ASSIGN_OR_RETURN(const int64_t shortest, c.Count("mincharnum"));

  const Expr count = x.type().size();
  const Expr most = emitter.FreshSymbol("tokens");
  const Terms operands = {Reshape(x, {count}),
                          emitter.Texts(patterns),
                          emitter.Scalar(DType::kBool, expression.empty() && !by_character),
                          emitter.Size(shortest),
                          emitter.Scalar(DType::kBool, c.Flag("mark")),
                          emitter.Text(c.Get<std::string>("pad_value"))};
  ABSL_ASSIGN_OR_RETURN(const Terms tokens,
                        HostCall(emitter, "tokenize", operands, {{DType::kString, {count, most}}}));
  return Reshape(tokens[0], Join(x.shape(), {most}));
}

// A number is hashed as its bytes.
Term ConvertMurmurHash3(NodeContext& c) {
  Emitter& emitter = c.emitter();
  const Term& x = c.input();
  const int bits = BitWidth(x.dtype());
  const Term keys = x.dtype() == DType::kString
                        ? x
                        : Bitcast(x, bits == 32 ? DType::kU32 : DType::kU64).As(DType::kI64);
  const Term hashes = MapOnHost(
      "murmur3", {keys, emitter.Size(bits / 8), emitter.Size(c.Int("seed"))}, DType::kI64);
  return hashes.As(c.Flag("positive") ? DType::kU32 : DType::kI32);
}

Schema MurmurHash3Schema() {
  using enum DType;
  return MakeSchema({Typed("X", {kI32, kU32, kI64, kU64, kF32, kF64, kString})}, 1,
                    {{"positive", int64_t{1}}, {"seed", kNo}});
}

Schema TokenizerSchema() {
  return MakeSchema(
      {Typed("X", {DType::kString})}, 1,
      {{"pad_value", std::string()}, {"separators", Strings()}, {"tokenexp", std::string()}},
      {"mark", "mincharnum"});
}

constexpr Converter kConverters[] = {
    {"RegexFullMatch", ConvertRegexFullMatch},
    {"StringConcat", ConvertStringConcat},
    {"StringNormalizer", ConvertStringNormalizer},
    {"StringSplit", ConvertStringSplit},
    {"com.microsoft.MurmurHash3", ConvertMurmurHash3, MurmurHash3Schema},
    {"com.microsoft.Tokenizer", ConvertTokenizer, TokenizerSchema},
};
const Registration kRegistration(kConverters);

}  // namespace

}  // namespace heddle::frontend::onnx_import
