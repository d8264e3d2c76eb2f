#include "bindings/onnxruntime/graph.h"

#include <algorithm>
#include <iterator>
#include <set>
#include <utility>

namespace heddle::ort {
namespace {

// By number in ONNX's TensorProto.DataType.
constexpr DLDataType kDataTypes[] = {
    {},
    {kDLFloat, 32, 1},
    {kDLUInt, 8, 1},
    {kDLInt, 8, 1},
    {kDLUInt, 16, 1},
    {kDLInt, 16, 1},
    {kDLInt, 32, 1},
    {kDLInt, 64, 1},
    {},  // Strings.
    {kDLBool, 8, 1},
    {kDLFloat, 16, 1},
    {kDLFloat, 64, 1},
    {kDLUInt, 32, 1},
    {kDLUInt, 64, 1},
    {},  // Complex numbers.
    {},
    {kDLBfloat, 16, 1},
    {kDLFloat8_e4m3fn, 8, 1},
    {kDLFloat8_e4m3fnuz, 8, 1},
    {kDLFloat8_e5m2, 8, 1},
    {kDLFloat8_e5m2fnuz, 8, 1},
    {kDLUInt, 4, 1},
    {kDLInt, 4, 1},
    {kDLFloat4_e2m1fn, 4, 1},
};

// An optional operand or result that is left out is null.
std::vector<Value> Present(std::vector<Value> values) {
  std::erase_if(values, [](Value value) { return value == nullptr; });
  return values;
}

}  // namespace

std::string NameOf(Node node) {
  if (std::string name = node.GetName(); !name.empty()) return name;
  const std::vector<Value> results = Results(node);
  return node.GetOperatorType() + "_" + (results.empty() ? "" : results[0].GetName());
}

std::string OpOf(Node node) {
  const std::string domain = node.GetDomain();
  return (domain.empty() || domain == "ai.onnx" ? "" : domain + ".") + node.GetOperatorType();
}

bool HasAttribute(Node node, std::string_view name) {
  return std::ranges::any_of(node.GetAttributes(), [&](Ort::ConstOpAttr attribute) {
    return attribute.GetName() == name;
  });
}

bool AnyWithin(Node node, const std::function<bool(Node)>& test) {
  if (test(node)) return true;
  for (const auto& [attribute, graph] : node.GetSubgraphs()) {
    for (const Node& inner : graph.GetNodes()) {
      if (AnyWithin(inner, test)) return true;
    }
  }
  return false;
}

std::vector<Value> Operands(Node node) {
  std::vector<Value> operands = Present(node.GetInputs());
  std::vector<Value> captured = node.GetImplicitInputs();
  std::ranges::sort(captured, {}, [](Value value) { return value.GetName(); });  // For the cache.
  operands.insert(operands.end(), captured.begin(), captured.end());
  return operands;
}

std::vector<Value> Results(Node node) { return Present(node.GetOutputs()); }

Ort::ConstValue InitializerOf(Value value) {
  Ort::ConstValue tensor;
  Ort::ThrowOnError(value.GetInitializer(tensor));
  return tensor;
}

std::optional<DLDataType> ToDataType(ONNXTensorElementDataType type) {
  if (type >= std::size(kDataTypes) || kDataTypes[type].lanes == 0) return std::nullopt;
  return kDataTypes[type];
}

bool IsTensorOfNumbers(Value value) try {
  const Ort::ConstTypeInfo type = value.TypeInfo();
  return type != nullptr && type.GetONNXType() == ONNX_TYPE_TENSOR &&
         ToDataType(type.GetTensorTypeAndShapeInfo().GetElementType());
} catch (const Ort::Exception&) {  // It has no type.
  return false;
}

Subgraph::Subgraph(std::vector<Node> members) : nodes(std::move(members)) {
  std::set<size_t> ids;
  for (const Node& node : nodes) ids.insert(node.GetId());
  const auto is_outside = [&](const auto& use) { return !ids.contains(use.node.GetId()); };
  std::set<std::string> known;
  for (const Node& node : nodes) {
    for (const Value& value : Operands(node)) {
      if (!known.insert(value.GetName()).second) continue;
      (value.IsConstantInitializer() ? constants : inputs).push_back(value);
    }
    for (const Value& value : Results(node)) {
      known.insert(value.GetName());
      if (value.IsGraphOutput() || std::ranges::any_of(value.GetConsumers(), is_outside))
        outputs.push_back(value);
    }
  }
}

}  // namespace heddle::ort
