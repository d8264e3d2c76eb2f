// Ops that map labels and words through a vocabulary. They compare handles, and look at no text.

#include <algorithm>
#include <string>

#include "frontends/common/lookup.h"
#include "frontends/onnx/converter.h"
#include "frontends/onnx/ops/classical.h"

namespace heddle::frontend::onnx_import {
namespace {

Term TensorAttribute(NodeContext& c, std::string_view name) {
  ABSL_ASSIGN_OR_RETURN(const Tensor tensor, c.Get(name, absl::StatusOr<Tensor>()));
  return c.emitter().Constant({tensor.dtype(), {tensor.size()}, tensor.storage()});
}

// The constant vector in whichever of the attributes that start with `stem` is set.
Term ListAttribute(NodeContext& c, const std::string& stem) {
  if (c.Has(stem + "_strings")) return c.emitter().Texts(c.Get<Strings>(stem + "_strings"));
  if (c.Has(stem + "_int64s")) return Vector(c, c.Get<Ints>(stem + "_int64s"));
  if (c.Has(stem + "_floats")) return Vector(c, DType::kF32, c.Get<Floats>(stem + "_floats"));
  if (c.Has(stem + "_tensor")) return TensorAttribute(c, stem + "_tensor");
  return Invalid("it needs one of the attributes ", stem, "_*");
}

// The elements of a constant, which the first input's are compared with.
absl::StatusOr<Ints> Keys(NodeContext& c, const Term& constant) {
  ABSL_RETURN_IF_ERROR(constant.status());
  const DType given = c.input().dtype();
  if (given != constant.dtype() && !(IsInteger(given) && IsInteger(constant.dtype()))) {
    return Invalid(c.Describe(0), ", but its vocabulary is of ", Name(constant.dtype()));
  }
  const Tensor& tensor = *ir::AsConstant(*constant.result());
  Ints keys(tensor.size());
  for (int64_t i = 0; i < tensor.size(); ++i) keys[i] = KeyAt(tensor, i);
  return keys;
}

Term DefaultValue(NodeContext& c, DType dtype) {
  const auto text = c.Get<std::string>("default_string");
  const double real = c.Float("default_float");
  const int64_t integer = c.Int("default_int64");
  if (c.Has("default_tensor")) return Reshape(TensorAttribute(c, "default_tensor"), {1});
  if (dtype == DType::kString) return c.emitter().Texts({text});
  return (IsFloat(dtype) ? Vector(c, DType::kF32, {real}) : Vector(c, Ints{integer})).As(dtype);
}

Term Translate(NodeContext& c, const Term& from, const Term& to) {
  ABSL_RETURN_IF_ERROR(to.status());
  ABSL_ASSIGN_OR_RETURN(const Ints keys, Keys(c, from));
  if (from.shape() != to.shape()) return Invalid("it needs as many values as keys");
  LookupTable positions;
  for (int64_t i = 0; i < std::ssize(keys); ++i) positions[keys[i]] = i;
  const Term fallback = DefaultValue(c, to.dtype());
  const Term values = Concat({to, fallback}, 0);
  ABSL_RETURN_IF_ERROR(values.status());
  if (to.dtype() != DType::kI64)
    return Gather(values, Lookup(positions, KeysOf(c.input()), std::ssize(keys)), 0);
  // The table itself can hold these.
  const Tensor& numbers = *ir::AsConstant(*to.result());
  for (auto& [key, position] : positions) position = numbers.IntAt(position);
  const Expr missing = c.emitter().Known(fallback).value()[0];
  return Lookup(positions, KeysOf(c.input()), missing.AsInt().value());
}

// Maps strings to their numbers, or numbers to their strings.
Term TranslateEitherWay(NodeContext& c, const Strings& labels, const Ints& numbers) {
  const Term texts = c.emitter().Texts(labels);
  return c.input().dtype() == DType::kString ? Translate(c, texts, Vector(c, numbers))
                                             : Translate(c, Vector(c, numbers), texts);
}

Term ConvertLabelEncoder(NodeContext& c) {
  if (c.version() >= 2) return Translate(c, ListAttribute(c, "keys"), ListAttribute(c, "values"));
  const auto labels = c.Get<Strings>("classes_strings");
  return TranslateEitherWay(c, labels, AxisRange(0, static_cast<int>(labels.size())));
}

Term ConvertCategoryMapper(NodeContext& c) {
  return TranslateEitherWay(c, c.Get<Strings>("cats_strings"), c.Get<Ints>("cats_int64s"));
}

Term ConvertOneHotEncoder(NodeContext& c) {
  const bool has_texts = c.input().dtype() == DType::kString;
  const Strings texts = c.Get<Strings>("cats_strings");
  const Ints numbers = c.Get<Ints>("cats_int64s");
  const Term categories = has_texts ? c.emitter().Texts(texts) : Vector(c, numbers);
  if (categories.dim(0) == 0)
    return Invalid(c.Describe(0), ", but it has no categories of that kind");
  const Tensor& listed = *ir::AsConstant(*categories.result());
  LookupTable positions;
  for (int64_t i = 0; i < listed.size(); ++i) positions[KeyAt(listed, i)] = i;
  Term found = Lookup(positions, has_texts ? KeysOf(c.input()) : c.input().As(DType::kI64), -1);
  // A cast makes 0 of NaN.
  if (IsFloat(c.input().dtype())) found = Select(Eq(c.input(), c.input()), found, -1);
  if (!c.Flag("zeros")) {
    found = Compute({found}, found.shape(), [](TeInputs in, te::Indices i) {
      return If(Le(0, in[0](i)), in[0](i),
                ir::Fail(DType::kI64, "an element is in none of the categories"));
    });
  }
  return Eq(AppendAxes(found, 1), c.emitter().Iota(listed.size())).As(DType::kF32);
}

// The n-grams of a pool, as a tree with a word on each edge. State 0 is that of the n-grams that
// start none in the pool, and word 0 any that is not in it.
struct GramTree {
  static constexpr int64_t kRoot = 1;
  static constexpr int64_t kNoColumn = -1;

  LookupTable words;                      // By key.
  int64_t radix = 0;                      // More than any word.
  LookupTable edges;                      // From state * radix + word to the next state.
  Ints columns = {kNoColumn, kNoColumn};  // By state: where the output counts that n-gram.
  int64_t depth = 0;

  void Add(std::span<const int64_t> gram, int64_t column) {
    int64_t state = kRoot;
    for (const int64_t key : gram) {
      const int64_t word = words.try_emplace(key, words.size() + 1).first->second;
      const auto [edge, is_new] = edges.try_emplace(state * radix + word, columns.size());
      if (is_new) columns.push_back(kNoColumn);
      state = edge->second;
    }
    columns[state] = column;
    depth = std::max(depth, std::ssize(gram));
  }
};

// Each word of the longest takes a copy of the whole tree.
constexpr int64_t kLongestGram = 64;

absl::StatusOr<GramTree> ReadGrams(NodeContext& c, const Ints& columns) {
  ABSL_ASSIGN_OR_RETURN(const Ints pool, Keys(c, ListAttribute(c, "pool")));
  const int64_t shortest = c.Int("min_gram_length");
  const int64_t longest = c.Int("max_gram_length");
  auto starts = c.Get<Ints>("ngram_counts");
  starts.push_back(std::ssize(pool));
  if (starts.front() < 0 || !std::ranges::is_sorted(starts)) {
    return Invalid("ngram_counts must rise, and stay within the pool");
  }
  GramTree tree = {.radix = std::ssize(pool) + 1};
  size_t gram = 0;
  for (int64_t length = 1; length < std::ssize(starts); ++length) {
    for (int64_t i = starts[length - 1]; i < starts[length]; i += length, ++gram) {
      if (i + length > starts[length] || gram >= columns.size() || columns[gram] < 0) {
        return Invalid("the pool must hold whole n-grams, each with an entry in ngram_indexes");
      }
      if (length < shortest || length > longest) continue;
      if (length > kLongestGram) return Unsupported("an n-gram may have ", kLongestGram, " words");
      tree.Add(std::span(pool).subspan(i, length), columns[gram]);
    }
  }
  return tree;
}

// For each row of `words`, the column of every n-gram in it. The words of one are 1 to `spacings`
// apart.
Term FindGrams(NodeContext& c, const GramTree& tree, const Term& words, const Expr& spacings) {
  ABSL_RETURN_IF_ERROR(words.status());
  const Expr& rows = words.dim(0);
  const Expr& length = words.dim(1);
  Terms found;
  Term states = c.emitter().Size(GramTree::kRoot);
  for (int64_t n = 0; n < std::max<int64_t>(tree.depth, 1); ++n) {
    // A single word has no spacing, and counts once.
    const Shape shape = {rows, n == 0 ? 1 : spacings, length};
    const Term next = Compute({words}, shape, [&](TeInputs in, te::Indices i) {
      const Expr position = i[2] + (i[1] + 1) * n;
      return If(Lt(position, length), in[0]({i[0], position}), 0);
    });
    states = Lookup(tree.edges, states * c.emitter().Size(tree.radix) + next, 0);
    found.push_back(Reshape(Gather(Vector(c, tree.columns), states, 0), {rows, shape[1] * length}));
  }
  return Concat(found, 1);
}

// The weight of each column in `found`. They are listed by n-gram.
Term WeightsOf(NodeContext& c, const Term& found, const Ints& columns, const Floats& weights) {
  if (weights.size() != columns.size()) return Invalid("it needs one weight for each n-gram");
  LookupTable grams;
  for (int64_t i = 0; i < std::ssize(columns); ++i) {
    if (weights[grams.try_emplace(columns[i], i).first->second] == weights[i]) continue;
    return Unsupported("n-grams that share a column must have one weight");
  }
  return Gather(Vector(c, DType::kF32, weights), Lookup(grams, found, 0), 0);
}

Term ConvertTfIdfVectorizer(NodeContext& c) {
  const Term& x = c.input();
  if (x.rank() != 1) ABSL_RETURN_IF_ERROR(c.RequireRank(0, 2));
  ABSL_ASSIGN_OR_RETURN(const std::string mode, c.Choice("mode", {"TF", "IDF", "TFIDF"}));
  const auto columns = c.Get<Ints>("ngram_indexes");
  const auto weights = c.Get<Floats>("weights");
  const int64_t skips = c.Int("max_skip_count");
  if (columns.empty() || skips < 0) return Invalid("it needs n-grams, and no negative skip count");
  ABSL_ASSIGN_OR_RETURN(const GramTree tree, ReadGrams(c, columns));
  const Expr width = Expr(std::ranges::max(columns)) + 1;

  const Term rows = x.rank() == 1 ? InsertAxis(x, 0) : x;
  const Term found = FindGrams(c, tree, Lookup(tree.words, KeysOf(rows), 0), Expr(skips) + 1);
  ABSL_RETURN_IF_ERROR(found.status());
  // A scatter leaves out the key -1.
  const Term starts = AppendAxes(c.emitter().Iota(rows.dim(0)), 1) * c.emitter().Size(width);
  const Term keys = Select(Lt(found, 0), -1, starts + found);
  const Term votes = mode != "TF" && !weights.empty()
                         ? WeightsOf(c, found, columns, weights)
                         : BroadcastTo(c.emitter().Scalar(DType::kF32, 1), found.shape());
  const Term y = ScatterSlices(c.emitter().Zeros(DType::kF32, {rows.dim(0), width}), 2, keys, votes,
                               mode == "IDF" ? "replace" : "add");
  return x.rank() == 1 ? RemoveAxis(y, 0) : y;
}

constexpr Converter kConverters[] = {
    {"TfIdfVectorizer", ConvertTfIdfVectorizer},
    {"ai.onnx.ml.CategoryMapper", ConvertCategoryMapper},
    {"ai.onnx.ml.LabelEncoder", ConvertLabelEncoder},
    {"ai.onnx.ml.OneHotEncoder", ConvertOneHotEncoder},
};
const Registration kRegistration(kConverters);

}  // namespace

}  // namespace heddle::frontend::onnx_import
