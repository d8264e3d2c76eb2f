// Einsum, as a chain of contractions of two operands each, from left to right.

#include <algorithm>
#include <map>
#include <set>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "frontends/onnx/converter.h"
#include "ir/ops/broadcast.h"

namespace heddle::frontend::onnx_import {
namespace {

// One per axis: a letter, or for the axes of an ellipsis, ..., -2, -1.
using Labels = std::vector<int>;

struct Labelled {
  Term value;
  Labels labels;
};

constexpr std::string_view kEllipsis = "...";

absl::StatusOr<Labels> ParseLabels(std::string_view text, int ellipsis_rank) {
  const size_t ellipsis = text.find(kEllipsis);
  Labels labels;
  for (size_t i = 0; i < text.size(); ++i) {
    if (i == ellipsis) {
      for (int label = -ellipsis_rank; label < 0; ++label) labels.push_back(label);
      i += kEllipsis.size() - 1;
    } else if (absl::ascii_isalpha(text[i])) {
      labels.push_back(text[i]);
    } else {
      return Invalid("the equation's term \"", text, "\" may hold only letters and one \"...\"");
    }
  }
  return labels;
}

absl::StatusOr<std::vector<Labelled>> ParseOperands(NodeContext& c, std::string_view text) {
  const std::vector<std::string_view> terms = absl::StrSplit(text, ',');
  if (std::ssize(terms) != c.input_count()) {
    return Invalid("the equation has ", terms.size(), " terms for ", c.input_count(), " inputs");
  }
  std::vector<Labelled> operands;
  for (int k = 0; k < c.input_count(); ++k) {
    const int rank = c.input(k).rank();
    const int letters = static_cast<int>(std::ranges::count_if(terms[k], absl::ascii_isalpha));
    ABSL_ASSIGN_OR_RETURN(Labels labels, ParseLabels(terms[k], rank - letters));
    if (std::ssize(labels) != rank) {
      return Invalid(c.Describe(k), ", which does not fit the term \"", terms[k], "\"");
    }
    operands.push_back({Widen(c.input(k)), std::move(labels)});
  }
  return operands;
}

// Without a right-hand side, the result has the ellipsis and the letters that appear once.
absl::StatusOr<Labels> ResultLabels(std::span<const std::string_view> sides,
                                    const std::vector<Labelled>& operands) {
  std::map<int, int> uses;
  for (const Labelled& operand : operands) {
    for (const int label : operand.labels) ++uses[label];
  }
  Labels labels;
  if (sides.size() == 1) {
    for (const auto& [label, count] : uses) {
      if (label < 0 || count == 1) labels.push_back(label);
    }
    return labels;
  }
  ABSL_ASSIGN_OR_RETURN(labels, ParseLabels(sides[1], uses.empty() ? 0 : -uses.begin()->first));
  for (const int label : labels) {
    if (uses.erase(label) == 0)
      return Invalid("the result's letters must be distinct, and the inputs' own");
  }
  return labels;
}

// Multiplies `factors`, and sums over the labels that are not in `kept`.
Term Contract(Emitter& emitter, const std::vector<Labelled>& factors, const Labels& kept) {
  std::map<int, Expr> extents;
  Terms values;
  for (const auto& [value, labels] : factors) {
    ABSL_RETURN_IF_ERROR(value.status());
    values.push_back(value);
    for (int d = 0; d < value.rank(); ++d) {
      Expr& extent = extents.try_emplace(labels[d], 1).first->second;
      ABSL_ASSIGN_OR_RETURN(const Shape joined, emitter.Broadcast({extent}, {value.dim(d)}));
      extent = joined[0];
    }
  }
  const auto lookup = [](const std::map<int, Expr>& by_label, const Labels& labels) {
    Exprs found;
    for (const int label : labels) found.push_back(by_label.at(label));
    return found;
  };
  return Compute(values, lookup(extents, kept), [&](TeInputs in, te::Indices i) {
    std::map<int, Expr> indices;
    for (size_t d = 0; d < kept.size(); ++d) indices[kept[d]] = i[d];
    std::vector<ir::Axis> summed;
    for (const auto& [label, extent] : extents) {
      if (indices.contains(label)) continue;
      indices[label] = summed.emplace_back(ir::MakeAxis("k", extent)).var;
    }
    Expr product;
    for (size_t k = 0; k < factors.size(); ++k) {
      const Labels& labels = factors[k].labels;
      const Expr factor = in[k](
          ir::BroadcastIndices(in[k].shape(), lookup(extents, labels), lookup(indices, labels)));
      product = product ? product * factor : factor;
    }
    return summed.empty() ? product : te::Sum(product, summed);
  });
}

Term ConvertEinsum(NodeContext& c) {
  std::string equation = c.Get<std::string>("equation");
  std::erase(equation, ' ');
  const std::vector<std::string_view> sides = absl::StrSplit(equation, absl::MaxSplits("->", 1));
  ABSL_ASSIGN_OR_RETURN(std::vector<Labelled> operands, ParseOperands(c, sides[0]));
  ABSL_ASSIGN_OR_RETURN(const Labels result, ResultLabels(sides, operands));

  while (operands.size() > 2) {
    const std::vector<Labelled> pair(operands.begin(), operands.begin() + 2);
    operands.erase(operands.begin(), operands.begin() + 2);
    std::set<int> needed(result.begin(), result.end());
    for (const Labelled& later : operands) needed.insert(later.labels.begin(), later.labels.end());
    Labels kept;
    for (const Labelled& factor : pair) {
      for (const int label : factor.labels) {
        if (needed.erase(label) > 0) kept.push_back(label);
      }
    }
    operands.insert(operands.begin(), {Contract(c.emitter(), pair, kept), kept});
  }
  return Contract(c.emitter(), operands, result).As(c.input().dtype());
}

constexpr Converter kConverters[] = {{"Einsum", ConvertEinsum}};
const Registration kRegistration(kConverters);

}  // namespace

}  // namespace heddle::frontend::onnx_import
