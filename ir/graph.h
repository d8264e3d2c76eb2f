// The graph IR: functions in SSA form over tensors whose dimensions are expressions.
//
// A symbol is defined by the first parameter or result that has it as a whole dimension, or by
// `read_sizes`. It is visible wherever that value is.
//
// Every value is a tensor. A tuple is the list of a node's or a function's results, and a
// projection is the use of one. Importers spell sequences and optionals in tensors
// (base/role.h).

#pragma once

#include <list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/role.h"
#include "base/strings.h"
#include "ir/attrs.h"
#include "ir/device.h"
#include "ir/expr.h"
#include "ir/type.h"

namespace heddle::ir {

struct Node;
struct OpDef;

struct Value {
  Type type;
  VirtualDevice device;
  Node* node = nullptr;  // The node that computes it; null for a block's parameter.
};

// Nodes in an order in which they can run. A nested block may use the values around it.
struct Block {
  std::vector<std::unique_ptr<Value>> params;
  std::list<Node> nodes;
  std::vector<Value*> results;

  Value* AddParam(Type type);
};

struct Node {
  const OpDef* op = nullptr;
  std::vector<Value*> operands;
  Attrs attrs;
  std::vector<Block> blocks;
  std::vector<std::unique_ptr<Value>> results;
  // The names of the source nodes that this one came from.
  std::vector<std::string> sources;

  Value* result(int index = 0) const { return results[index].get(); }
  std::vector<Value*> Results() const;
};

// What callers know of a function's parameter. Its device is its value's.
struct Input {
  std::string name;
  Role role = Role::kTensor;
  // If set, this is a replaceable weight, which holds this value until a caller gives another.
  std::optional<Tensor> initial;
};

// What callers know of a function's result.
struct Output {
  std::string name;
  Role role = Role::kTensor;
  VirtualDevice device;
};

struct Function {
  std::string name = "main";
  Block body;
  std::vector<Input> inputs;    // One per parameter of the body.
  std::vector<Output> outputs;  // One per result.
};

struct Module {
  std::vector<Function> functions;  // The first is the entry point.
  StringTable strings;              // The texts of the handles in its constants.

  // Null if there is no such function.
  const Function* Find(std::string_view name) const;
};

// The node that computes `value`, if its op is `op`.
Node* DefinedBy(const Value* value, const OpDef& op);
// The elements of `value`, if it is a constant.
const Tensor* AsConstant(const Value* value);
Type TypeOf(const Tensor& tensor);
// Element `index` of a tensor in row-major order, as a constant.
Expr ElementOf(const Tensor& tensor, int64_t index);

// Names a node in a message: `node "attn/scores"`, or by its op if it has no source.
std::string Describe(const Node& node);

// Visits the nodes of `block` in order, each before those of its own blocks.
void Walk(const Block& block, absl::FunctionRef<void(const Node&)> visit);
void Walk(Block& block, absl::FunctionRef<void(Node&)> visit);

}  // namespace heddle::ir
