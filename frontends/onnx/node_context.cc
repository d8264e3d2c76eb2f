#include "frontends/onnx/node_context.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "frontends/common/value.h"
#include "frontends/onnx/element_type.h"
#include "glog/logging.h"

namespace heddle::frontend::onnx_import {

bool NodeContext::is_state(int index) const {
  if (!has_input(index)) return false;
  const std::string& name = node_.inputs[index];
  return std::ranges::any_of(state_inputs_, [&](std::string_view pattern) {
    const size_t star = pattern.find('*');
    if (star == std::string_view::npos) return name == pattern;
    return name.starts_with(pattern.substr(0, star)) && name.ends_with(pattern.substr(star + 1));
  });
}

bool NodeContext::has_input(int index) const {
  return index < input_count() && inputs_[index].has_value();
}

const Value& NodeContext::value(int index) const {
  CHECK(has_input(index)) << node_.op << " has no input " << index;
  return *inputs_[index];
}

const Term& NodeContext::input(int index) const {
  CHECK(value(index).kind() == ValueKind()) << node_.op << " input " << index;
  return *value(index).tensor();
}

Terms NodeContext::inputs(int first) const {
  Terms terms;
  for (int i = first; i < input_count(); ++i) terms.push_back(input(i));
  return terms;
}

const Attribute* NodeContext::Find(std::string_view name) {
  used_.emplace(name);
  for (const Attributes* attributes : {&node_.attributes, &node_.schema->defaults}) {
    if (const auto found = attributes->find(name); found != attributes->end())
      return &found->second;
  }
  return nullptr;
}

absl::StatusOr<int64_t> NodeContext::Count(std::string_view name) {
  const int64_t count = Int(name);
  if (count >= 1 && count <= INT32_MAX) return count;
  return Invalid("the attribute \"", name, "\" is ", count, ", but must be from 1 to ", INT32_MAX);
}

absl::StatusOr<std::string> NodeContext::Choice(std::string_view name,
                                                std::initializer_list<std::string_view> choices) {
  std::string value = Get(name, std::string(*choices.begin()));
  if (std::ranges::find(choices, value) != choices.end()) return value;
  return Unsupported("the attribute \"", name, "\" is \"", value, "\", but must be one of ",
                     absl::StrJoin(choices, ", "));
}

absl::StatusOr<DType> NodeContext::Type(std::string_view name, DType fallback) {
  const int64_t number = Int(name);
  return number == 0 ? fallback : ElementType(number);
}

absl::StatusOr<int> NodeContext::Axis(std::string_view name, int rank, int64_t fallback) {
  return NormalizeAxis(Int(name, fallback), rank);
}

absl::StatusOr<Exprs> NodeContext::Sizes(int input, std::string_view attribute, int most) {
  const Ints values = has_input(input) ? Ints() : Get<Ints>(attribute);
  const std::optional<int64_t> count =
      has_input(input) ? this->input(input).type().size().AsInt() : std::ssize(values);
  if (count > most) {
    return Invalid("\"", has_input(input) ? node_.inputs[input] : attribute, "\" has ", *count,
                   " entries, but may have at most ", most);
  }
  if (has_input(input)) return emitter_.Read(this->input(input));
  return Exprs(values.begin(), values.end());
}

absl::Status NodeContext::RequireRank(int input, int rank) const {
  if (this->input(input).rank() == rank) return absl::OkStatus();
  return Invalid(Describe(input), ", but must have rank ", rank);
}

absl::Status NodeContext::RequireRankAtLeast(int input, int rank) const {
  if (this->input(input).rank() >= rank) return absl::OkStatus();
  return Invalid(Describe(input), ", but must have rank ", rank, " or more");
}

Term NodeContext::Shaped(int input, const Shape& shape) {
  const Term& x = this->input(input);
  Expr same = ir::Bool(x.shape().size() == shape.size());
  for (size_t i = 0; i < std::min(shape.size(), x.shape().size()); ++i) {
    same = And(same, Eq(x.shape()[i], shape[i]));
  }
  ABSL_RETURN_IF_ERROR(Require(
      same, absl::StrCat(Describe(input), ", but must have the shape ", ir::ToString(shape))));
  return Reshape(x, shape);
}

std::string NodeContext::Describe(int input) const {
  return absl::StrCat("\"", node_.inputs[input], "\" is ", ToString(this->input(input).type()));
}

ValueOutputs NodeContext::ConvertSubgraph(const Graph& graph, const Values& arguments) {
  return nested_.ConvertSubgraph(graph, arguments);
}

Outputs NodeContext::ConvertStandardBody() {
  for (const auto& [name, value] : node_.attributes) Ignore(name);  // The body has them.
  return nested_.ConvertStandardBody(node_, inputs_);
}

absl::Status NodeContext::CheckAllAttributesUsed() const {
  for (const auto& [name, value] : node_.attributes) {
    // Opset 1 has this hint for reusing memory on most ops.
    if (used_.contains(name) || name == "consumed_inputs") continue;
    return Unsupported("the attribute \"", name, "\" is not supported");
  }
  return absl::OkStatus();
}

absl::StatusOr<int> NormalizeAxis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) {
    return Invalid("the axis ", axis, " is out of range for rank ", rank);
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

}  // namespace heddle::frontend::onnx_import
