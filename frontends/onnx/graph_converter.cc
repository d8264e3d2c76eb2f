#include "frontends/onnx/graph_converter.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "frontends/common/budget.h"
#include "frontends/common/value.h"
#include "frontends/onnx/converter.h"
#include "frontends/onnx/node_context.h"
#include "frontends/onnx/plugin_op.h"
#include "frontends/onnx/ports.h"
#include "frontends/onnx/schema.h"
#include "frontends/onnx/support.h"
#include "ir/progress.h"

namespace heddle::frontend::onnx_import {
namespace {

std::vector<std::optional<DeclaredType>> TypesOf(const Inputs& inputs) {
  std::vector<std::optional<DeclaredType>> types(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i]) continue;
    const Term* tensor = inputs[i]->tensor();
    types[i] = {
        .dtype = inputs[i]->dtype(), .ranked = tensor != nullptr, .kind = inputs[i]->kind()};
    if (tensor == nullptr) continue;
    for (const Expr& dim : tensor->shape()) types[i]->shape.push_back({.size = dim.AsInt()});
  }
  return types;
}

ValueOutputs AsValues(ValueOutputs outputs) { return outputs; }
ValueOutputs AsValues(const Term& output) { return Values{output}; }
ValueOutputs AsValues(const Outputs& outputs) {
  ABSL_RETURN_IF_ERROR(outputs.status());
  return Values(outputs->begin(), outputs->end());
}

// How the ir nodes that come from a graph name their source.
struct Naming {
  std::string prefix;  // The calls that lead to the graph, as "layer1/attention/".
  // A standard body is not part of the user's model, so all its nodes go by the caller's name.
  bool keep_callers = false;

  Naming Within(const Node& call) const { return {absl::StrCat(prefix, call.name, "/")}; }
};

void ListSourceNodes(const Graph& graph, const Naming& naming, Strings& names) {
  for (const Node& node : graph.nodes) {
    if (node.function) {
      ListSourceNodes(*node.function, naming.Within(node), names);
      continue;
    }
    names.push_back(naming.prefix + node.name);
    for (const auto& [name, value] : node.attributes) {
      if (const auto* nested = std::get_if<GraphPtr>(&value)) {
        ListSourceNodes(**nested, naming, names);
      }
    }
  }
}

// The work of converting `graph`, but not the graphs within it.
int64_t OwnSize(const Graph& graph) {
  return 1 + std::ssize(graph.initializers) + std::ssize(graph.nodes);
}

int64_t TotalSize(const Graph& graph) {
  int64_t size = OwnSize(graph);
  for (const Node& node : graph.nodes) {
    if (node.function) size += TotalSize(*node.function);
    for (const auto& [name, value] : node.attributes) {
      if (const auto* nested = std::get_if<GraphPtr>(&value)) size += TotalSize(**nested);
    }
  }
  return size;
}

// A loop's body is converted until its types settle, and SequenceMap's once for each tensor. Where
// they nest, that takes exponential time.
Budget ConversionBudget(const Graph& graph) {
  return {32 * TotalSize(graph) + 20'000, "steps to work out its nested loops and branches"};
}

// Says why `graph` has no value `name` for one of its nodes.
absl::Status MissingInput(const Graph& graph, const std::string& name) {
  for (const Node& node : graph.nodes) {
    if (std::ranges::count(node.outputs, name) == 0) continue;
    return Invalid("its input \"", name, "\" comes from node \"", node.name,
                   "\", which waits for this one. The graph has a cycle");
  }
  return Invalid("its input \"", name,
                 "\" is not a graph input, an initializer or the output of a node");
}

// What the scopes of one model share.
struct Conversion {
  Emitter& emitter;
  const ir::OpRegistry* registry;
  Budget steps;
  std::span<const std::string> state_inputs;
};

// Converts one graph, and holds its named values.
class Scope final : public NestedGraphs {
 public:
  Scope(Conversion& conversion, const Scope* outer, Naming naming)
      : conversion_(conversion), outer_(outer), naming_(std::move(naming)) {}

  // `arguments` may be fewer than the graph's inputs, as in a call that leaves some out. `weights`
  // stand in for the initializers of their names.
  ValueOutputs Convert(const Graph& graph, const Inputs& arguments,
                       const std::map<std::string, Term>& weights = {}) {
    for (size_t i = 0; i < graph.inputs.size(); ++i) {
      ABSL_RETURN_IF_ERROR(
          Define(graph.inputs[i].name, i < arguments.size() ? arguments[i] : std::nullopt));
    }
    const Strings callers = emitter_.builder().sources();
    for (const auto& [name, value] : graph.initializers) {
      if (!value.ok()) return Within(absl::StrCat("initializer \"", name, "\""), value.status());
      SetSource(name);
      const auto weight = weights.find(name);
      ABSL_RETURN_IF_ERROR(
          Define(name, weight != weights.end() ? weight->second : emitter_.Constant(*value)));
    }
    for (int64_t done = 0; const Node& node : graph.nodes) {
      ABSL_RETURN_IF_ERROR(ir::Checkpoint(done++, std::ssize(graph.nodes)));
      SetSource(node.name);
      const absl::Status status = CatchFailedTerm([&] { return ConvertNode(graph, node); });
      if (!status.ok()) return Within(DescribeNode(node.name, node.op), status);
    }
    emitter_.builder().set_sources(callers);

    Values outputs;
    for (const std::string& name : graph.outputs) {
      const std::optional<Value>* value = Find(name);
      if (value != nullptr && value->has_value()) {
        outputs.push_back(**value);
      } else {
        // A function need not compute an output that its caller leaves out.
        outputs.emplace_back(Term(Invalid("nothing computes the output \"", name, "\"")));
      }
    }
    return outputs;
  }

  ValueOutputs ConvertSubgraph(const Graph& graph, const Values& arguments) override {
    if (graph.inputs.size() != arguments.size()) {
      return Invalid("its subgraph must have ", arguments.size(), " inputs, but has ",
                     graph.inputs.size());
    }
    for (const Value& argument : arguments) ABSL_RETURN_IF_ERROR(argument.status());
    ABSL_RETURN_IF_ERROR(conversion_.steps.Spend(OwnSize(graph)));
    Scope inner(conversion_, this, naming_);
    ABSL_ASSIGN_OR_RETURN(Values outputs,
                          inner.Convert(graph, {arguments.begin(), arguments.end()}));
    for (const Value& output : outputs) ABSL_RETURN_IF_ERROR(output.status());
    return outputs;
  }

  Outputs ConvertStandardBody(const Node& node, const Inputs& inputs) override {
    if (!node.standard_body) return Unsupported("the op is not supported in opset ", node.opset);
    ABSL_ASSIGN_OR_RETURN(const Graph body, node.standard_body(TypesOf(inputs)));
    ABSL_RETURN_IF_ERROR(CheckOpsSupported(body, conversion_.registry));
    Scope inner(conversion_, nullptr, {.keep_callers = true});
    ABSL_ASSIGN_OR_RETURN(const Values outputs, inner.Convert(body, inputs));
    return TensorsOf(outputs);
  }

 private:
  void SetSource(const std::string& name) {
    if (!naming_.keep_callers) emitter_.StartNode({naming_.prefix + name});
  }

  absl::Status Define(const std::string& name, const std::optional<Value>& value) {
    if (values_.try_emplace(name, value).second) return absl::OkStatus();
    return Invalid("two values are named \"", name, "\"");
  }

  const std::optional<Value>* Find(const std::string& name) const {
    for (const Scope* scope = this; scope != nullptr; scope = scope->outer_) {
      const auto found = scope->values_.find(name);
      if (found != scope->values_.end()) return &found->second;
    }
    return nullptr;
  }

  absl::Status ConvertNode(const Graph& graph, const Node& node) {
    Inputs inputs;
    for (const std::string& name : node.inputs) {
      if (name.empty()) {
        inputs.emplace_back();
      } else if (const std::optional<Value>* value = Find(name)) {
        inputs.push_back(*value);
      } else {
        return MissingInput(graph, name);
      }
    }
    ABSL_ASSIGN_OR_RETURN(const Values outputs,
                          node.function ? ConvertCall(node, inputs) : ConvertOp(node, inputs));
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      const std::string& name = node.outputs[i];
      if (name.empty()) continue;
      if (i >= outputs.size()) return Unsupported("its output \"", name, "\" is not supported");
      ABSL_RETURN_IF_ERROR(outputs[i].status());
      ABSL_RETURN_IF_ERROR(Define(name, outputs[i]));
    }
    return absl::OkStatus();
  }

  ValueOutputs ConvertCall(const Node& node, const Inputs& inputs) {
    const Graph& body = *node.function;
    if (inputs.size() > body.inputs.size() || node.outputs.size() > body.outputs.size()) {
      return Invalid("the function has only ", body.inputs.size(), " inputs and ",
                     body.outputs.size(), " outputs");
    }
    ABSL_RETURN_IF_ERROR(conversion_.steps.Spend(OwnSize(body)));
    return Scope(conversion_, nullptr, naming_.Within(node)).Convert(body, inputs);
  }

  ValueOutputs ConvertPluginOp(const ir::OpDef& op, const Node& node, const Inputs& inputs) {
    Values given;
    for (const std::optional<Value>& input : inputs) {
      if (!input) return Invalid("a plugin's op cannot have an input that is left out");
      given.push_back(*input);
    }
    ABSL_ASSIGN_OR_RETURN(const Terms operands, TensorsOf(given));
    return AsValues(EmitPluginOp(op, node, operands, emitter_));
  }

  ValueOutputs ConvertOp(const Node& node, const Inputs& inputs) {
    if (const ir::OpDef* op = FindPluginOp(node, conversion_.registry)) {
      return ConvertPluginOp(*op, node, inputs);
    }
    ABSL_RETURN_IF_ERROR(CheckAgainstSchema(node, TypesOf(inputs)));
    NodeContext context(node, inputs, emitter_, *this, conversion_.state_inputs);
    ABSL_ASSIGN_OR_RETURN(Values outputs,
                          std::visit([&](auto convert) { return AsValues(convert(context)); },
                                     AllConverters().at(node.op)->convert));
    // A converter that fails stops early, and leaves attributes unread.
    if (!outputs.empty()) ABSL_RETURN_IF_ERROR(outputs.front().status());
    ABSL_RETURN_IF_ERROR(context.CheckAllAttributesUsed());
    return outputs;
  }

  Conversion& conversion_;
  Emitter& emitter_ = conversion_.emitter;
  const Scope* outer_;
  Naming naming_;
  // A function's input that the call leaves out has a name but no value.
  absl::flat_hash_map<std::string, std::optional<Value>> values_;
};

}  // namespace

Strings SourceNodes(const Graph& graph) {
  Strings names;
  ListSourceNodes(graph, {}, names);
  return names;
}

absl::Status ConvertGraph(const Graph& graph, const ImportOptions& options, Choices& choices,
                          ir::Module& module) try {
  ir::Function& function = module.functions.emplace_back();
  Emitter emitter(function.body, module.strings, choices);
  ABSL_ASSIGN_OR_RETURN(const Values inputs, AddInputs(graph, options, emitter, function));
  const std::map<std::string, Term> weights = AddWeights(graph, options, emitter, function);

  Conversion conversion = {emitter, options.ops, ConversionBudget(graph), options.state_inputs};
  const auto convert = [&]() -> ValueOutputs {
    ABSL_RETURN_IF_ERROR(CheckRanksKnown(options, emitter));
    return Scope(conversion, nullptr, {}).Convert(graph, {inputs.begin(), inputs.end()}, weights);
  };
  ValueOutputs outputs = convert();
  if (choices.speculation.is_stub && options.speculation != nullptr)
    outputs = StubOutputs(graph, emitter);
  ABSL_RETURN_IF_ERROR(outputs.status());
  for (size_t i = 0; i < outputs->size(); ++i) {
    ABSL_RETURN_IF_ERROR(AddOutput(graph.outputs[i], (*outputs)[i], function));
  }
  return absl::OkStatus();
} catch (const FailedTerm& failure) {
  return failure.status;  // Of an input or an output, since nodes catch their own.
}

}  // namespace heddle::frontend::onnx_import
