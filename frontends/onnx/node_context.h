#pragma once

#include <functional>
#include <initializer_list>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/status/statusor.h"
#include "base/limits.h"
#include "frontends/common/emitter.h"
#include "frontends/common/error.h"
#include "frontends/common/term.h"
#include "frontends/onnx/model.h"

namespace heddle::frontend {
struct Value;  // Only the converters of sequences, optionals and control flow need value.h.
}  // namespace heddle::frontend

namespace heddle::frontend::onnx_import {

// A node's inputs, with gaps for those that are left out.
using Inputs = std::vector<std::optional<Value>>;
using ValueOutputs = absl::StatusOr<std::vector<Value>>;

// Converts the graphs that a node holds.
class NestedGraphs {
 public:
  // Converts a branch or a loop body, which sees the values around the node.
  virtual ValueOutputs ConvertSubgraph(const Graph& graph, const std::vector<Value>& arguments) = 0;
  // Converts the body that the standard gives the node's op.
  virtual Outputs ConvertStandardBody(const Node& node, const Inputs& inputs) = 0;

 protected:
  ~NestedGraphs() = default;
};

// What a converter sees of one node. The node has been checked against its schema, so required
// inputs and attributes are present, and all have their proper types. Ranks and values have not.
class NodeContext {
 public:
  NodeContext(const Node& node, const Inputs& inputs, Emitter& emitter, NestedGraphs& nested,
              std::span<const std::string> state_inputs)
      : node_(node),
        inputs_(inputs),
        emitter_(emitter),
        nested_(nested),
        state_inputs_(state_inputs) {}

  Emitter& emitter() const { return emitter_; }
  const std::string& node_name() const { return node_.name; }
  // The opset that last changed the op, as of the one that the model imports.
  int version() const { return node_.schema->version; }

  int input_count() const { return static_cast<int>(node_.inputs.size()); }
  bool has_input(int index) const;
  // Whether an input is a state of the model, whose contents only the model has to understand.
  bool is_state(int index) const;
  const Value& value(int index) const;
  // An input that is a plain tensor.
  const Term& input(int index = 0) const;
  // The inputs from `first` on, which must all be present.
  Terms inputs(int first = 0) const;
  int output_count() const { return static_cast<int>(node_.outputs.size()); }
  bool has_output(int index) const {
    return index < output_count() && !node_.outputs[index].empty();
  }

  // An attribute's value, or else its default in this version of the op, or else `fallback`.
  bool Has(std::string_view name) const { return node_.attributes.contains(name); }
  template <typename T>
  T Get(std::string_view name, T fallback = {}) {
    const Attribute* attribute = Find(name);
    return attribute != nullptr ? std::get<T>(*attribute) : std::move(fallback);
  }
  int64_t Int(std::string_view name, int64_t fallback = 0) { return Get(name, fallback); }
  bool Flag(std::string_view name, bool fallback = false) { return Int(name, fallback) != 0; }
  double Float(std::string_view name, double fallback = 0) { return Get(name, fallback); }
  // An integer that must be positive, and small enough for sums and a product not to overflow.
  absl::StatusOr<int64_t> Count(std::string_view name);
  // A string that must be one of `choices`. The first is the fallback.
  absl::StatusOr<std::string> Choice(std::string_view name,
                                     std::initializer_list<std::string_view> choices);
  // An element type, by its number.
  absl::StatusOr<DType> Type(std::string_view name, DType fallback);
  // An axis of a tensor of this rank, counted from the front.
  absl::StatusOr<int> Axis(std::string_view name, int rank, int64_t fallback = 0);
  // Declares that an attribute does not affect the result.
  void Ignore(std::string_view name) { Find(name); }

  // The sizes in an input. Many lists were attributes in earlier versions of their op, and then
  // `attribute` gives them. If neither is present, the list is empty. It may have up to `most`
  // entries, which by default is one for each axis.
  absl::StatusOr<Exprs> Sizes(int input, std::string_view attribute = "", int most = kMaxRank);

  absl::Status Require(const Expr& condition, std::string message) {
    return emitter_.Require(condition, std::move(message));
  }
  absl::Status RequireRank(int input, int rank) const;
  absl::Status RequireRankAtLeast(int input, int rank) const;
  // Requires an input to have exactly this shape, and returns it with these very dimensions.
  Term Shaped(int input, const Shape& shape);
  // Describes an input for a message, as `"x" is f32[2,3]`.
  std::string Describe(int input) const;

  ValueOutputs ConvertSubgraph(const Graph& graph, const std::vector<Value>& arguments);
  Outputs ConvertStandardBody();

  // Fails if the node sets an attribute that the converter never looked at.
  absl::Status CheckAllAttributesUsed() const;

 private:
  const Attribute* Find(std::string_view name);

  const Node& node_;
  const Inputs& inputs_;
  Emitter& emitter_;
  NestedGraphs& nested_;
  std::span<const std::string> state_inputs_;
  std::set<std::string, std::less<>> used_;
};

// Checks an axis, and counts it from the front.
absl::StatusOr<int> NormalizeAxis(int64_t axis, int rank);

}  // namespace heddle::frontend::onnx_import
