#include "passes/autodiff/autodiff.h"

#include <algorithm>
#include <string>
#include <type_traits>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "ir/expr_walk.h"
#include "ir/transforms/clone.h"
#include "ir/transforms/inline_calls.h"
#include "passes/autodiff/backward.h"

namespace heddle::autodiff {
namespace {

using Values = std::vector<ir::Value*>;

bool IsDifferentiable(const ir::Value* value) {
  return IsFloat(value->type.dtype) && !IsNarrow(value->type.dtype);
}

// The positions of `names` among a function's inputs or outputs, whose values are `values`.
template <typename Port>
absl::StatusOr<std::vector<int>> Find(const std::vector<std::string>& names,
                                      const std::vector<Port>& ports, const Values& values) {
  constexpr bool kIsInput = std::is_same_v<Port, ir::Input>;
  std::vector<int> positions;
  for (const std::string& name : names) {
    const auto error = [&](const auto&... cause) {
      return absl::InvalidArgumentError(absl::StrCat(
          "cannot take the gradient ", kIsInput ? "by" : "of", " \"", name, "\": ", cause...));
    };
    const int position = std::ranges::find(ports, name, &Port::name) - ports.begin();
    if (position == std::ssize(ports)) {
      const auto quote = [](std::string* out, const Port& port) {
        absl::StrAppend(out, "\"", port.name, "\"");
      };
      return error(kIsInput ? "no input or initializer has that name. The inputs are "
                            : "no output has that name. The outputs are ",
                   ports.empty() ? "none" : absl::StrJoin(ports, ", ", quote));
    }
    if (std::ranges::count(positions, position) > 0) return error("it is named twice");
    if (const Role role = ports[position].role; role != Role::kTensor && role != Role::kHead)
      return error("it is not a tensor");
    if (!IsDifferentiable(values[position])) {
      return error("it is ", ToString(values[position]->type),
                   ", and only floats of 16 bits or more have gradients");
    }
    positions.push_back(position);
  }
  return positions;
}

template <typename Port>
std::string GradientName(const std::string& name, const std::vector<Port>& taken) {
  std::string candidate = name + "_grad";
  for (int n = 2; std::ranges::count(taken, candidate, &Port::name) > 0; ++n)
    candidate = absl::StrCat(name, "_grad_", n);
  return candidate;
}

// An output's type, as a parameter can have it: with a fresh symbol for each size that depends on
// data.
ir::Type HeadType(ir::Type type, const Values& params, ir::FreshSymbols& fresh) {
  absl::flat_hash_set<ir::Expr> known;
  for (const ir::Value* param : params)
    known.insert(param->type.shape.begin(), param->type.shape.end());
  for (ir::Expr& dim : type.shape) {
    const auto is_known = [&](const ir::Expr& symbol) { return known.contains(symbol); };
    if (!std::ranges::all_of(Collect(dim, ir::ExprKind::kSymbol), is_known))
      dim = fresh.Like(ir::Symbol("head_size"));
  }
  return type;
}

}  // namespace

absl::Status AddGradients(ir::Module& module, const GradientRequest& request) {
  ABSL_RETURN_IF_ERROR(ir::InlineCalls(module, {.placed_calls = true}).status());
  ir::Function& function = module.functions.front();
  ir::Block& body = function.body;
  Values params;
  for (const auto& param : body.params) params.push_back(param.get());

  if (request.wrt.empty()) {
    return absl::InvalidArgumentError("a gradient needs an input or initializer to be taken by");
  }
  ABSL_ASSIGN_OR_RETURN(const std::vector<int> wrt, Find(request.wrt, function.inputs, params));
  ABSL_ASSIGN_OR_RETURN(std::vector<int> of, Find(request.of, function.outputs, body.results));
  for (int i = 0; request.of.empty() && i < std::ssize(body.results); ++i) {
    if (function.outputs[i].role == Role::kTensor && IsDifferentiable(body.results[i]))
      of.push_back(i);
  }
  if (of.empty())
    return absl::InvalidArgumentError("the model has no float output to differentiate");

  ir::FreshSymbols fresh(module);
  std::vector<Seed> seeds;
  for (const int i : of) {
    seeds.push_back(
        {body.results[i], body.AddParam(HeadType(body.results[i]->type, params, fresh))});
    function.inputs.push_back(
        {GradientName(function.outputs[i].name, function.inputs), Role::kHead});
  }
  Values values;
  for (const int i : wrt) values.push_back(params[i]);
  ABSL_ASSIGN_OR_RETURN(const Values gradients, EmitBackward(body, seeds, values));
  body.results.insert(body.results.end(), gradients.begin(), gradients.end());
  for (const std::string& name : request.wrt)
    function.outputs.push_back({GradientName(name, function.outputs)});
  return absl::OkStatus();
}

}  // namespace heddle::autodiff
