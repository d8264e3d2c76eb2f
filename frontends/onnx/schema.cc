#include "frontends/onnx/schema.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <string_view>

#include "absl/status/status_macros.h"
#include "absl/strings/str_join.h"
#include "frontends/common/error.h"

namespace heddle::frontend::onnx_import {
namespace {

// In the order of Attribute's alternatives.
constexpr std::string_view kKindNames[] = {
    "of another kind",  "an integer",        "a float",  "a string", "a list of integers",
    "a list of floats", "a list of strings", "a tensor", "a graph",  "a type"};
static_assert(std::size(kKindNames) == std::variant_size_v<Attribute>);

absl::Status CheckCount(std::string_view what, int64_t count, int min, int max) {
  if (count < min) return Invalid("it needs at least ", min, " ", what, ", but has ", count);
  if (count > max) return Invalid("it takes at most ", max, " ", what, ", but has ", count);
  return absl::OkStatus();
}

absl::Status CheckInputs(const Node& node, InputTypes inputs) {
  const std::vector<Schema::Input>& rules = node.schema->inputs;
  std::map<std::string_view, size_t> first_of_variable;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Schema::Input& rule = rules[std::min(i, rules.size() - 1)];
    if (!inputs[i]) {
      if (rule.optional) continue;
      return Invalid("its input ", rule.name, " is required, but is left out");
    }
    if (const ValueKind kind = inputs[i]->kind; !rule.kinds.contains(kind)) {
      return Invalid("\"", node.inputs[i], "\" is ", kind.optional ? "an optional " : "a ",
                     kind.sequence ? "sequence"
                     : kind.map    ? "map"
                                   : "tensor",
                     ", which in opset ", node.opset, " the input ", rule.name, " cannot be");
    }
    const DType dtype = inputs[i]->dtype;
    if (!rule.dtypes.contains(dtype)) {
      const auto name = [](std::string* out, DType type) { out->append(Name(type)); };
      return Invalid("\"", node.inputs[i], "\" is ", Name(dtype), ", but in opset ", node.opset,
                     " the input ", rule.name, " must be one of ",
                     absl::StrJoin(rule.dtypes, ", ", name), ". Cast it before this node");
    }
    if (rule.type_variable.empty()) continue;
    const size_t first = first_of_variable.try_emplace(rule.type_variable, i).first->second;
    if (const DType wanted = inputs[first]->dtype; wanted != dtype) {
      return Invalid("\"", node.inputs[first], "\" is ", Name(wanted), " and \"", node.inputs[i],
                     "\" is ", Name(dtype),
                     ", but they must have one element type. Cast one before this node");
    }
  }
  return absl::OkStatus();
}

absl::Status CheckAttributes(const Node& node) {
  const auto& rules = node.schema->attributes;
  for (const auto& [name, value] : node.attributes) {
    const auto rule = rules.find(name);
    if (rule == rules.end()) {
      return Invalid("the op has no attribute \"", name, "\" in opset ", node.opset);
    }
    if (value.index() != rule->second.kind) {
      return Invalid("the attribute \"", name, "\" must be ", kKindNames[rule->second.kind],
                     ", but is ", kKindNames[value.index()]);
    }
  }
  for (const auto& [name, rule] : rules) {
    if (rule.required && !node.attributes.contains(name)) {
      return Invalid("the required attribute \"", name, "\" is missing");
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckAgainstSchema(const Node& node, InputTypes inputs) {
  const Schema& schema = *node.schema;
  ABSL_RETURN_IF_ERROR(
      CheckCount("inputs", std::ssize(inputs), schema.min_inputs, schema.max_inputs));
  ABSL_RETURN_IF_ERROR(
      CheckCount("outputs", std::ssize(node.outputs), schema.min_outputs, schema.max_outputs));
  ABSL_RETURN_IF_ERROR(CheckInputs(node, inputs));
  return CheckAttributes(node);
}

}  // namespace heddle::frontend::onnx_import
