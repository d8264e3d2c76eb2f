// An ONNX model as plain data. Only the reader sees protobuf and libonnx, whose headers are slow
// to compile.
//
// A part that Heddle cannot represent is kept as an error, which is reported once the model is
// known to have no unsupported ops.

#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "base/tensor.h"
#include "base/value.h"

namespace heddle::frontend::onnx_import {

struct Graph;

using Ints = std::vector<int64_t>;
using Floats = std::vector<double>;
using Strings = std::vector<std::string>;
using GraphPtr = std::shared_ptr<const Graph>;

struct Dimension {
  std::optional<int64_t> size;
  std::string name;  // May be empty, even if there is no size.
};

// For a sequence, an optional or a map, all but the kind describe the tensors or values in it.
struct DeclaredType {
  DType dtype = DType::kF32;
  std::vector<Dimension> shape;
  bool ranked = true;  // If not, the shape is empty.
  ValueKind kind;
  DType key_dtype = DType::kI64;  // Of a map.
};

// The monostate stands for the kinds of attribute that no converter reads.
using Attribute = std::variant<std::monostate, int64_t, double, std::string, Ints, Floats, Strings,
                               absl::StatusOr<Tensor>, GraphPtr, absl::StatusOr<DeclaredType>>;
using Attributes = std::map<std::string, Attribute, std::less<>>;

// The types of a node's inputs, with gaps for those that are left out.
using InputTypes = std::span<const std::optional<DeclaredType>>;

// What the standard says of one version of an op.
struct Schema {
  struct Input {
    std::string name;
    bool optional = false;
    std::set<DType> dtypes;
    // Inputs that have the same type variable have the same element type. It may be empty.
    std::string type_variable;
    std::set<ValueKind> kinds = {ValueKind()};
  };
  struct AttributeRule {
    size_t kind = 0;  // An index into Attribute's alternatives.
    bool required = false;
  };

  int version = 0;            // The opset that last changed the op.
  std::vector<Input> inputs;  // The last may repeat.
  int min_inputs = 0;
  int max_inputs = 0;
  int min_outputs = 0;
  int max_outputs = 0;
  std::map<std::string, AttributeRule, std::less<>> attributes;
  Attributes defaults;
};

struct Node {
  std::string name;  // Never empty, and distinct within the model or the function.
  std::string op;    // Outside the default domain, as "com.microsoft.Gelu".
  std::string unqualified_op;
  Strings inputs;  // An empty name is an omitted input. So it is for outputs.
  Strings outputs;
  Attributes attributes;

  int opset = 0;                         // Of the op's domain, or 0 if that is not imported.
  std::shared_ptr<const Schema> schema;  // Null if that opset has no such op.
  // If the node calls one of the model's own functions: its body, with these attributes filled in.
  GraphPtr function;
  // If the standard defines the op as a function: builds its body for inputs of the given types.
  std::function<absl::StatusOr<Graph>(InputTypes)> standard_body;
};

struct Graph {
  struct Input {
    std::string name;
    absl::StatusOr<DeclaredType> type;
  };
  struct Initializer {
    std::string name;
    absl::StatusOr<Tensor> value;
  };

  std::vector<Input> inputs;  // Those that have no initializer.
  std::vector<Initializer> initializers;
  std::vector<Node> nodes;
  std::set<std::string> defaults;  // The initializers that are inputs too, and so may be fed.
  Strings outputs;
  std::vector<DeclaredType> output_types;  // These are often stale, so only a stub uses them.
};

}  // namespace heddle::frontend::onnx_import
