// Ops that make maps, or take them apart.

#include <map>
#include <ranges>

#include "frontends/common/host_call.h"
#include "frontends/common/lookup.h"
#include "frontends/common/value.h"
#include "frontends/onnx/converter.h"
#include "frontends/onnx/ops/classical.h"

namespace heddle::frontend::onnx_import {
namespace {

// The distinct labels in order, and the last column that each has.
template <typename Label>
std::pair<std::vector<Label>, Ints> SortLabels(const std::vector<Label>& labels) {
  std::map<Label, int64_t> columns;
  for (int64_t i = 0; i < std::ssize(labels); ++i) columns[labels[i]] = i;
  const auto keys = std::views::keys(columns);
  const auto values = std::views::values(columns);
  return {{keys.begin(), keys.end()}, {values.begin(), values.end()}};
}

ValueOutputs ConvertZipMap(NodeContext& c) {
  const Strings texts = c.Get<Strings>("classlabels_strings");
  const Ints numbers = c.Get<Ints>("classlabels_int64s");
  if (texts.empty() == numbers.empty()) return Invalid("it needs labels of one kind");
  const Term x = Features(c);
  ABSL_RETURN_IF_ERROR(
      c.Require(Eq(x.dim(1), texts.size() + numbers.size()),
                absl::StrCat(c.Describe(0), ", but needs a column for each label")));
  const auto zip = [&](const Term& keys, const Ints& columns) {
    return Values{Map{keys, Gather(x, Vector(c, columns), 1)}};
  };
  if (texts.empty()) {
    const auto [keys, columns] = SortLabels(numbers);
    return zip(Vector(c, keys), columns);
  }
  const auto [keys, columns] = SortLabels(texts);
  return zip(c.emitter().Texts(keys), columns);
}

// A vector of `width` that has each of `values` at its entry of `positions`, and elsewhere
// `missing`.
Term Spread(const Term& values, const Term& positions, const Expr& width, const Term& missing) {
  const Term sources = Compute({positions}, {width}, [&](TeInputs in, te::Indices i) {
    const ir::Axis entry = ir::MakeAxis("entry", in[0].shape()[0]);
    return te::Reduce(ir::ExprKind::kMax, entry.var, {entry}, Eq(in[0]({entry.var}), i[0]));
  });
  return Gather(Concat({InsertAxis(missing, 0), values}, 0), Max(sources, -1) + 1, 0);
}

Term ConvertDictVectorizer(NodeContext& c) {
  Emitter& emitter = c.emitter();
  const auto& [keys, values] = *c.value(0).map();
  const Strings texts = c.Get<Strings>("string_vocabulary");
  const Ints numbers = c.Get<Ints>("int64_vocabulary");
  const Term vocabulary =
      keys.dtype() == DType::kString ? emitter.Texts(texts) : Vector(c, numbers);
  if (vocabulary.dim(0) == 0) return Invalid("it has no vocabulary of ", Name(keys.dtype()));
  const Tensor& words = *ir::AsConstant(*vocabulary.result());
  LookupTable positions;
  Ints firsts;  // A word may repeat.
  for (int64_t i = 0; i < words.size(); ++i)
    firsts.push_back(positions.try_emplace(KeyAt(words, i), i).first->second);
  const Term missing =
      values.dtype() == DType::kString ? emitter.Text("") : emitter.Scalar(values.dtype(), 0);
  const Term row = Spread(values, Lookup(positions, KeysOf(keys), -1), words.size(), missing);
  return InsertAxis(Gather(row, Vector(c, firsts), 0), 0);
}

Term CastValues(const Term& values, std::string_view to) {
  const bool is_text = values.dtype() == DType::kString;
  if (to == "TO_STRING")
    return is_text ? values : MapOnHost("format_fixed", {values.As(DType::kF64)}, DType::kString);
  if (to == "TO_INT64")
    return is_text ? MapOnHost("parse_integers", {values}, DType::kI64) : values.As(DType::kI64);
  return (is_text ? MapOnHost("parse_floats", {values}, DType::kF64) : values).As(DType::kF32);
}

Term ConvertCastMap(NodeContext& c) {
  Emitter& emitter = c.emitter();
  const Term& keys = c.value(0).map()->keys;
  if (keys.dtype() != DType::kI64) return Invalid("the map's keys must be integers");
  ABSL_ASSIGN_OR_RETURN(const std::string to,
                        c.Choice("cast_to", {"TO_FLOAT", "TO_STRING", "TO_INT64"}));
  ABSL_ASSIGN_OR_RETURN(const std::string form, c.Choice("map_form", {"DENSE", "SPARSE"}));
  const Term values = CastValues(c.value(0).map()->values, to);
  if (form == "SPARSE") {
    ABSL_ASSIGN_OR_RETURN(const int64_t width, c.Count("max_map"));
    // ONNX Runtime pads strings with this text.
    const Term missing =
        to == "TO_STRING" ? emitter.Text("0.f") : emitter.Scalar(values.dtype(), 0);
    return InsertAxis(Spread(values, keys, width, missing), 0);
  }
  c.Ignore("max_map");
  const Terms operands = {InsertAxis(keys, 0), emitter.Size(keys.dim(0)),
                          emitter.Scalar(DType::kBool, 0)};
  ABSL_ASSIGN_OR_RETURN(const Terms order,
                        HostCall(emitter, "top_k", operands, {{DType::kI64, {1, keys.dim(0)}}}));
  return Gather(values, order[0], 0);
}

constexpr Converter kConverters[] = {
    {"ai.onnx.ml.CastMap", ConvertCastMap},
    {"ai.onnx.ml.DictVectorizer", ConvertDictVectorizer},
    {"ai.onnx.ml.ZipMap", ConvertZipMap},
};
const Registration kRegistration(kConverters);

}  // namespace
}  // namespace heddle::frontend::onnx_import
