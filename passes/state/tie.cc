#include "passes/state/tie.h"

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "base/invalid.h"
#include "ir/expr_walk.h"
#include "ir/index.h"
#include "ir/te.h"
#include "ir/transforms/clone.h"

namespace heddle::passes {
namespace {

using ir::Expr;
using ir::Value;

struct Tie {
  std::string output;
  std::string input;
};

// The name of the input that `tie` gives to this output, if it matches.
std::optional<std::string> InputFor(const Tie& tie, std::string_view output) {
  const std::string_view pattern = tie.output;
  const size_t star = pattern.find('*');
  if (star == std::string_view::npos) {
    return output == pattern ? std::optional(tie.input) : std::nullopt;
  }
  if (!absl::ConsumePrefix(&output, pattern.substr(0, star)) ||
      !absl::ConsumeSuffix(&output, pattern.substr(star + 1))) {
    return std::nullopt;
  }
  return absl::StrReplaceAll(tie.input, {{"*", output}});
}

// The positions of the states' inputs and outputs.
struct Pairs {
  std::vector<size_t> inputs;
  std::vector<size_t> outputs;
};

absl::Status AddPair(const ir::Function& function, size_t output, const std::string& name,
                     Pairs& pairs) {
  const ir::Output& next = function.outputs[output];
  const auto past = std::ranges::find(function.inputs, name, &ir::Input::name);
  if (past == function.inputs.end() || past->initial) {
    return Invalid("there is no input \"", name, "\" for the output \"", next.name, "\"");
  }
  const size_t input = past - function.inputs.begin();
  const std::string both = absl::StrCat("\"", next.name, "\" and \"", name, "\"");
  if (std::ranges::count(pairs.inputs, input) + std::ranges::count(pairs.outputs, output) > 0) {
    return Invalid("one of ", both, " is tied twice");
  }
  const ir::Type& before = function.body.params[input]->type;
  const ir::Type& after = function.body.results[output]->type;
  if (past->role != Role::kTensor || next.role != Role::kTensor || after.dtype == DType::kString) {
    return Invalid(both, " must be tensors of numbers");
  }
  if (before.dtype != after.dtype || before.rank() != after.rank()) {
    return Invalid(both, " are ", ToString(after), " and ", ToString(before),
                   ", but must have one element type and rank");
  }
  pairs.inputs.push_back(input);
  pairs.outputs.push_back(output);
  return absl::OkStatus();
}

absl::Status AddDecodersPairs(const ir::Function& function, Pairs& pairs) {
  const size_t before = pairs.inputs.size();
  for (size_t i = 0; i < function.outputs.size(); ++i) {
    for (const Tie& tie : {Tie{"present*", "past_key_values*"}, Tie{"present*", "past*"}}) {
      const std::optional<std::string> name = InputFor(tie, function.outputs[i].name);
      if (name && std::ranges::count(function.inputs, *name, &ir::Input::name) > 0)
        ABSL_RETURN_IF_ERROR(AddPair(function, i, *name, pairs));
    }
  }
  if (pairs.inputs.size() > before) return absl::OkStatus();
  return Invalid("no output \"present...\" has an input \"past_key_values...\" or \"past...\"");
}

absl::StatusOr<Pairs> Match(std::span<const std::string> ties, const ir::Function& function) {
  Pairs pairs;
  for (const std::string& text : ties) {
    if (text == "auto") {
      ABSL_RETURN_IF_ERROR(AddDecodersPairs(function, pairs));
      continue;
    }
    const size_t equals = text.find('=');
    const Tie tie = {text.substr(0, equals), text.substr(equals + 1)};
    const size_t before = pairs.inputs.size();
    for (size_t i = 0; i < function.outputs.size(); ++i) {
      const std::optional<std::string> name = InputFor(tie, function.outputs[i].name);
      if (name) ABSL_RETURN_IF_ERROR(AddPair(function, i, *name, pairs));
    }
    if (pairs.inputs.size() > before) continue;
    return Invalid("no output's name matches \"", tie.output, "\"",
                   function.outputs.empty()
                       ? ""
                       : absl::StrCat(". The last is \"", function.outputs.back().name, "\"."));
  }
  return pairs;
}

// 0, ..., count - 1, but with `last` at the end.
std::vector<size_t> OrderWith(size_t count, const std::vector<size_t>& last) {
  std::vector<size_t> order;
  for (size_t i = 0; i < count; ++i) {
    if (std::ranges::count(last, i) == 0) order.push_back(i);
  }
  order.insert(order.end(), last.begin(), last.end());
  return order;
}

// Whether `dim` is a symbol that none of the `given` parameters sets. It starts as zero.
bool IsOwn(const Expr& dim, const ir::Block& body, std::span<const size_t> given) {
  return dim.is(ir::ExprKind::kSymbol) && std::ranges::none_of(given, [&](size_t i) {
           return std::ranges::count(body.params[i]->type.shape, dim) > 0;
         });
}

// What a state's dimensions must be, and what is wrong if they are not.
struct Constraints {
  ir::ExprMap fixed;
  std::vector<te::Requirement> requirements;
};

absl::StatusOr<Constraints> Constrain(const ir::Function& function, const Pairs& pairs,
                                      std::span<const size_t> given) {
  Constraints constraints;
  for (size_t k = 0; k < pairs.inputs.size(); ++k) {
    const ir::Type& before = function.body.params[pairs.inputs[k]]->type;
    const ir::Type& after = function.body.results[pairs.outputs[k]]->type;
    const std::string& name = function.inputs[pairs.inputs[k]].name;
    for (int axis = 0; axis < before.rank(); ++axis) {
      const Expr& dim = before.shape[axis];
      if (!IsOwn(dim, function.body, given)) {
        constraints.requirements.push_back(
            {Eq(dim, after.shape[axis]),
             absl::StrCat("the state \"", name, "\" is ", ToString(before),
                          ", so it cannot become ", ToString(after))});
      } else if (after.shape[axis].AsInt()) {
        constraints.fixed.emplace(dim, after.shape[axis]);
      } else if (after.shape[axis] == dim) {
        return Invalid("\"", name, "\" is ", ToString(before), ", and nothing gives ", dim.text(),
                       " a size. Fix it with --dim ", dim.text(), "=N.");
      }
    }
  }
  return constraints;
}

}  // namespace

absl::StatusOr<int> TieState(std::span<const std::string> ties, ir::Module& module) {
  if (ties.empty()) return 0;
  ir::Function& function = module.functions.front();
  ABSL_ASSIGN_OR_RETURN(const Pairs pairs, Match(ties, function), _.SetPrepend() << "--state: ");
  const std::vector<size_t> inputs = OrderWith(function.inputs.size(), pairs.inputs);
  ABSL_ASSIGN_OR_RETURN(
      const Constraints constraints,
      Constrain(function, pairs, std::span(inputs).first(inputs.size() - pairs.inputs.size())),
      _.SetPrepend() << "--state: ");

  ir::Function tied = {.name = function.name};
  std::vector<Value*> arguments(inputs.size());
  for (const size_t i : inputs) {
    const Value& param = *function.body.params[i];
    arguments[i] = tied.body.AddParam(param.type);
    arguments[i]->device = param.device;
    for (Expr& dim : arguments[i]->type.shape) {
      dim = ir::Simplify(Substitute(dim, constraints.fixed));
    }
    tied.inputs.push_back(function.inputs[i]);
  }
  ir::Builder builder(tied.body);
  ABSL_ASSIGN_OR_RETURN(const std::vector<Value*> results,
                        CloneBlock(function.body, arguments, builder, constraints.fixed));
  for (const auto& [condition, message] : constraints.requirements) {
    ABSL_RETURN_IF_ERROR(builder.Require(Substitute(condition, constraints.fixed), message));
  }
  for (const size_t i : OrderWith(function.outputs.size(), pairs.outputs)) {
    tied.body.results.push_back(results[i]);
    tied.outputs.push_back(function.outputs[i]);
  }
  function = std::move(tied);
  return static_cast<int>(pairs.inputs.size());
}

}  // namespace heddle::passes
