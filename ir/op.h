// An op is defined once, by its tensor expression. Its result types, the interpreter, constant
// folding and every target's code all follow from that.

#pragma once

#include <limits>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "ir/attrs.h"
#include "ir/graph.h"
#include "ir/te.h"

namespace heddle::ir {

// How an op uses its operands, which decides what it may share a kernel with.
enum class FusionKind : uint8_t {
  kView,         // Each element is an element of the operand. It costs nothing to repeat.
  kElementwise,  // Each element depends on the operands' elements at the same position.
  kInjective,    // Each element depends on a few elements, anywhere.
  kReduction,    // Each element depends on many.
  kContraction,  // A sum of products that reads each operand element many times.
  kOpaque,       // Never fuses.
};

// What an op's definition sees of one node.
class OpContext {
 public:
  OpContext(std::vector<te::Tensor> inputs, const Attrs& attrs)
      : inputs_(std::move(inputs)), attrs_(attrs) {}

  const std::vector<te::Tensor>& inputs() const { return inputs_; }
  const te::Tensor& input(int index = 0) const { return inputs_[index]; }
  template <typename T>
  const T& attr(std::string_view name) const {
    return attrs_.Get<T>(name);
  }

  // Demands a condition on sizes. One that is false is an error now, and one that cannot be
  // decided is checked when the model runs. `message` says what is wrong if it fails.
  absl::Status Require(const Expr& condition, std::string message);
  const std::vector<te::Requirement>& requirements() const { return requirements_; }

 private:
  std::vector<te::Tensor> inputs_;
  const Attrs& attrs_;
  std::vector<te::Requirement> requirements_;
};

struct AttrDef {
  std::string_view name;
  AttrKind kind;
};

struct Arity {
  static constexpr int kAny = std::numeric_limits<int>::max();
  int min = 0;
  int max = min;
};

using Tensors = absl::StatusOr<std::vector<te::Tensor>>;

// What an op's gradient sees of one node. All of these tensors are placeholders.
struct GradientContext {
  const OpContext& forward;
  std::vector<te::Tensor> results;
  std::vector<te::Tensor> heads;  // The gradient by each result.
};

struct OpDef {
  std::string_view name;
  std::string_view description;
  Arity arity;
  std::vector<AttrDef> attrs;
  FusionKind fusion = FusionKind::kOpaque;
  // A stateful op is never folded, merged or removed.
  bool stateful = false;
  int blocks = 0;  // Internal.

  // Checks the operands and attributes, and returns a tensor for each result.
  Tensors (*define)(OpContext&) = nullptr;
  // Internal. A core op that has no tensor expression gives its result types instead.
  absl::StatusOr<std::vector<Type>> (*infer)(const Node&) = nullptr;
  // Optional: the gradient by each operand, for an op whose derived one is slow or unstable.
  Tensors (*gradient)(const GradientContext&) = nullptr;

  // Whether its results are a tensor expression of its operands, and it does nothing else.
  bool is_pure() const { return define && !stateful; }
};

// Runs an op's definition on placeholders for `operands`.
absl::StatusOr<te::Program> Define(absl::FunctionRef<Tensors(OpContext&)> define,
                                   std::span<Value* const> operands, const Attrs& attrs);

// Checks a node against its op and Heddle's limits, and returns the types of its results.
absl::StatusOr<std::vector<Type>> InferTypes(const Node& node);

}  // namespace heddle::ir
