#include "ir/graph.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "glog/logging.h"
#include "ir/ops.h"

namespace heddle::ir {

const Attr& Attrs::Find(std::string_view name) const {
  const auto it = find(name);
  CHECK(it != end()) << "no attribute " << name;
  return it->second;
}

Value* Block::AddParam(Type type) {
  return params.emplace_back(std::make_unique<Value>(Value{.type = std::move(type)})).get();
}

std::vector<Value*> Node::Results() const {
  std::vector<Value*> values;
  values.reserve(results.size());
  for (const auto& value : results) values.push_back(value.get());
  return values;
}

const Function* Module::Find(std::string_view name) const {
  const auto it = std::ranges::find(functions, name, &Function::name);
  return it == functions.end() ? nullptr : &*it;
}

Node* DefinedBy(const Value* value, const OpDef& op) {
  return value->node && value->node->op == &op ? value->node : nullptr;
}

const Tensor* AsConstant(const Value* value) {
  const Node* node = DefinedBy(value, ops::kConstant);
  return node ? &node->attrs.Get<Tensor>("value") : nullptr;
}

Type TypeOf(const Tensor& tensor) {
  return {tensor.dtype(), Shape(tensor.shape().begin(), tensor.shape().end())};
}

Expr ElementOf(const Tensor& tensor, int64_t index) {
  return IsFloat(tensor.dtype()) ? Float(tensor.dtype(), tensor.FloatAt(index))
                                 : Int(tensor.dtype(), tensor.IntAt(index));
}

std::string Describe(const Node& node) {
  if (node.sources.empty()) return absl::StrCat("node of op ", node.op->name);
  return absl::StrCat("node \"", absl::StrJoin(node.sources, "\", \""), "\"");
}

void Walk(const Block& block, absl::FunctionRef<void(const Node&)> visit) {
  for (const Node& node : block.nodes) {
    visit(node);
    for (const Block& inner : node.blocks) Walk(inner, visit);
  }
}

void Walk(Block& block, absl::FunctionRef<void(Node&)> visit) {
  for (Node& node : block.nodes) {
    visit(node);
    for (Block& inner : node.blocks) Walk(inner, visit);
  }
}

}  // namespace heddle::ir
