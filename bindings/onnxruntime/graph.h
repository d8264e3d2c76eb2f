// Questions about ONNX Runtime's graphs.

#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "bindings/onnxruntime/api.h"
#include "heddle/heddle.h"

namespace heddle::ort {

using Node = Ort::ConstNode;
using Value = Ort::ConstValueInfo;

// As Heddle's errors give them. A node that has no name gets one, and an op starts with its domain.
std::string NameOf(Node node);
std::string OpOf(Node node);

bool HasAttribute(Node node, std::string_view name);

// Whether `test` holds for `node`, or for any in its branches and bodies.
bool AnyWithin(Node node, const std::function<bool(Node)>& test);

// All that a node reads, in its branches and bodies too, and all that it writes.
std::vector<Value> Operands(Node node);
std::vector<Value> Results(Node node);

Ort::ConstValue InitializerOf(Value value);

// Nothing for strings, and for numbers that Heddle lacks.
std::optional<DLDataType> ToDataType(ONNXTensorElementDataType type);
bool IsTensorOfNumbers(Value value);

// Nodes to run as one, in order, and the values that cross their border.
struct Subgraph {
  explicit Subgraph(std::vector<Node> members);

  std::vector<Node> nodes;
  std::vector<Value> inputs;
  std::vector<Value> constants;
  std::vector<Value> outputs;
};

}  // namespace heddle::ort
