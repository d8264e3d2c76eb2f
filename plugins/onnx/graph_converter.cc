#include "plugins/onnx/graph_converter.h"

#include <set>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_join.h"
#include "plugins/onnx/context.h"
#include "plugins/onnx/schema.h"
#include "plugins/onnx/support.h"

namespace heddle::onnx_import {
namespace {

std::vector<std::optional<DeclaredType>> TypesOf(const Inputs& inputs) {
  std::vector<std::optional<DeclaredType>> types(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i]) continue;
    types[i] = DeclaredType{.dtype = inputs[i]->dtype()};
    for (const Expr& dim : inputs[i]->shape()) types[i]->shape.push_back({.size = dim.AsInt()});
  }
  return types;
}

Outputs AsOutputs(Outputs outputs) { return outputs; }
Outputs AsOutputs(const Term& output) { return Terms{output}; }

// How the ir nodes that come from a graph name their source.
struct Naming {
  std::string prefix;  // The calls that lead to the graph, as "layer1/attention/".
  // A standard body is not part of the user's model, so all its nodes go by the caller's name.
  bool keep_callers = false;
};

// Converts one graph, and holds its named values.
class Scope final : public NestedGraphs {
 public:
  Scope(Emitter& emitter, const Scope* outer, Naming naming)
      : emitter_(emitter), outer_(outer), naming_(std::move(naming)) {}

  // `arguments` may be fewer than the graph's inputs, as in a call that leaves some out.
  Outputs Convert(const Graph& graph, const Inputs& arguments) {
    for (size_t i = 0; i < graph.inputs.size(); ++i) {
      ABSL_RETURN_IF_ERROR(
          Define(graph.inputs[i].name, i < arguments.size() ? arguments[i] : std::nullopt));
    }
    const Strings callers = emitter_.builder().sources();
    for (const auto& [name, value] : graph.initializers) {
      if (!value.ok()) return Within(absl::StrCat("initializer \"", name, "\""), value.status());
      SetSource(name);
      ABSL_RETURN_IF_ERROR(Define(name, emitter_.Constant(*value)));
    }
    for (const Node& node : graph.nodes) {
      SetSource(node.name);
      if (const absl::Status status = ConvertNode(node); !status.ok()) {
        return Within(absl::StrCat("node \"", node.name, "\" (", node.op, ")"), status);
      }
    }
    emitter_.builder().set_sources(callers);

    Terms outputs;
    for (const std::string& name : graph.outputs) {
      const std::optional<Term>* value = Find(name);
      if (value != nullptr && value->has_value()) {
        outputs.push_back(**value);
      } else {
        // A function need not compute an output that its caller leaves out.
        outputs.emplace_back(Invalid("nothing computes the output \"", name, "\""));
      }
    }
    return outputs;
  }

  Outputs ConvertSubgraph(const Graph& graph, const Terms& arguments) override {
    if (graph.inputs.size() != arguments.size()) {
      return Invalid("its subgraph must have ", arguments.size(), " inputs, but has ",
                     graph.inputs.size());
    }
    ABSL_RETURN_IF_ERROR(StatusOf(arguments));
    Scope inner(emitter_, this, naming_);
    ABSL_ASSIGN_OR_RETURN(Terms outputs,
                          inner.Convert(graph, {arguments.begin(), arguments.end()}));
    ABSL_RETURN_IF_ERROR(StatusOf(outputs));
    return outputs;
  }

  Outputs ConvertStandardBody(const Node& node, const Inputs& inputs) override {
    if (!node.standard_body) return Unsupported("the op is not supported in opset ", node.opset);
    ABSL_ASSIGN_OR_RETURN(const Graph body, node.standard_body(TypesOf(inputs)));
    ABSL_RETURN_IF_ERROR(CheckOpsSupported(body));
    return Scope(emitter_, nullptr, {.keep_callers = true}).Convert(body, inputs);
  }

 private:
  void SetSource(const std::string& name) {
    if (!naming_.keep_callers) emitter_.builder().set_sources({naming_.prefix + name});
  }

  absl::Status Define(const std::string& name, const std::optional<Term>& value) {
    if (values_.try_emplace(name, value).second) return absl::OkStatus();
    return Invalid("two values are named \"", name, "\"");
  }

  const std::optional<Term>* Find(const std::string& name) const {
    for (const Scope* scope = this; scope != nullptr; scope = scope->outer_) {
      const auto found = scope->values_.find(name);
      if (found != scope->values_.end()) return &found->second;
    }
    return nullptr;
  }

  absl::Status ConvertNode(const Node& node) {
    Inputs inputs;
    for (const std::string& name : node.inputs) {
      if (name.empty()) {
        inputs.emplace_back();
      } else if (const std::optional<Term>* value = Find(name)) {
        inputs.push_back(*value);
      } else {
        return Invalid("its input \"", name,
                       "\" is not a graph input, an initializer or the output of an earlier node");
      }
    }
    ABSL_ASSIGN_OR_RETURN(const Terms outputs,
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

  Outputs ConvertCall(const Node& node, const Inputs& inputs) {
    const Graph& body = *node.function;
    if (inputs.size() > body.inputs.size() || node.outputs.size() > body.outputs.size()) {
      return Invalid("the function has only ", body.inputs.size(), " inputs and ",
                     body.outputs.size(), " outputs");
    }
    const Naming naming = {.prefix = absl::StrCat(naming_.prefix, node.name, "/")};
    return Scope(emitter_, nullptr, naming).Convert(body, inputs);
  }

  Outputs ConvertOp(const Node& node, const Inputs& inputs) {
    ABSL_RETURN_IF_ERROR(CheckAgainstSchema(node, TypesOf(inputs)));
    Context context(node, inputs, emitter_, *this);
    ABSL_ASSIGN_OR_RETURN(Terms outputs,
                          std::visit([&](auto convert) { return AsOutputs(convert(context)); },
                                     AllConverters().at(node.op)->convert));
    // A converter that fails stops early, and leaves attributes unread.
    if (!outputs.empty()) ABSL_RETURN_IF_ERROR(outputs.front().status());
    ABSL_RETURN_IF_ERROR(context.CheckAllAttributesUsed());
    return outputs;
  }

  Emitter& emitter_;
  const Scope* outer_;
  Naming naming_;
  // A function's input that the call leaves out has a name but no value.
  absl::flat_hash_map<std::string, std::optional<Term>> values_;
};

// The types of the graph's inputs, with a symbol for each dimension that has no size.
absl::StatusOr<std::vector<ir::Type>> ParameterTypes(
    const Graph& graph, const std::map<std::string, int64_t>& fixed_dims, Emitter& emitter) {
  // The model's own names go first, so that no made-up name takes one of them.
  for (const auto& [name, type] : graph.inputs) {
    if (!type.ok()) return Within(absl::StrCat("input \"", name, "\""), type.status());
    for (const Dimension& dim : type->shape) {
      if (!dim.name.empty()) emitter.NamedSymbol(dim.name);
    }
  }
  std::vector<ir::Type> types;
  std::set<std::string> names;
  for (const auto& [name, declared] : graph.inputs) {
    ir::Type& type = types.emplace_back(ir::Type{.dtype = declared->dtype});
    for (const Dimension& dim : declared->shape) {
      if (dim.size) {
        type.shape.emplace_back(*dim.size);
        continue;
      }
      const Expr symbol = dim.name.empty()
                              ? emitter.FreshSymbol(absl::StrCat(name, "_dim", type.rank()))
                              : emitter.NamedSymbol(dim.name);
      names.insert(symbol.text());
      const auto fixed = fixed_dims.find(symbol.text());
      type.shape.push_back(fixed == fixed_dims.end() ? symbol : Expr(fixed->second));
    }
  }
  for (const auto& [name, size] : fixed_dims) {
    if (size < 0) return Invalid("the dimension \"", name, "\" cannot have the size ", size);
    if (names.contains(name)) continue;
    return Invalid("no input has a dimension named \"", name, "\". ",
                   names.empty() ? "All of the model's dimensions are fixed"
                                 : "The names are " + absl::StrJoin(names, ", "));
  }
  return types;
}

}  // namespace

absl::StatusOr<ir::Function> ConvertGraph(const Graph& graph,
                                          const std::map<std::string, int64_t>& fixed_dims) {
  ABSL_RETURN_IF_ERROR(CheckOpsSupported(graph));
  if (graph.outputs.empty()) return Invalid("the graph has no outputs");

  ir::Function function;
  for (const std::string& name : graph.outputs) function.outputs.push_back({name});
  Emitter emitter(function.body);
  ABSL_ASSIGN_OR_RETURN(const auto types, ParameterTypes(graph, fixed_dims, emitter));
  Inputs arguments;
  for (size_t i = 0; i < types.size(); ++i) {
    function.inputs.push_back({graph.inputs[i].name});
    arguments.emplace_back(Term(emitter, function.body.AddParam(types[i])));
  }
  ABSL_ASSIGN_OR_RETURN(const Terms outputs, Scope(emitter, nullptr, {}).Convert(graph, arguments));
  for (const Term& output : outputs) {
    ABSL_ASSIGN_OR_RETURN(function.body.results.emplace_back(), output.result());
  }
  return function;
}

}  // namespace heddle::onnx_import
