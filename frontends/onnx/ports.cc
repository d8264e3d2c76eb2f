#include "frontends/onnx/ports.h"

#include <set>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_join.h"
#include "frontends/common/error.h"

namespace heddle::frontend::onnx_import {
namespace {

std::string PortName(const std::string& value, Role role) {
  if (role == Role::kPresence) return value + ".present";
  if (role == Role::kKeys) return value + ".keys";
  return role == Role::kShapes ? value + ".shapes" : value;
}

class InputBuilder {
 public:
  InputBuilder(const ImportOptions& options, Emitter& emitter, ir::Function& function)
      : options_(options), emitter_(emitter), function_(function) {}

  absl::StatusOr<Value> Add(const std::string& name, const DeclaredType& type) {
    emitter_.builder().set_sources({name});
    if (type.kind.map) return AddMap(name, type);
    std::optional<Term> present;
    if (type.kind.optional) present = AddPort(name, Role::kPresence, {DType::kBool});
    ABSL_ASSIGN_OR_RETURN(Value value,
                          type.kind.sequence ? AddSequence(name, type) : AddTensor(name, type));
    ABSL_RETURN_IF_ERROR(value.status());
    if (present) ABSL_RETURN_IF_ERROR(present->status());
    value.present = present;
    return value;
  }

  absl::Status CheckOptions() const {
    for (const auto& [name, rank] : options_.fixed_ranks) {
      if (ranks_fixed_.contains(name)) continue;
      return Invalid("--rank ", name, ": the model has no such input that leaves its rank open");
    }
    // The dimensions of an input that may have any rank come and go.
    if (!speculation_.unranked.empty()) return absl::OkStatus();
    for (const auto& [name, size] : options_.fixed_dims) {
      if (names_.contains(name)) continue;
      return Invalid("no input has a dimension named \"", name, "\". ",
                     names_.empty() ? "All of the model's dimensions are fixed"
                                    : "The names are " + absl::StrJoin(names_, ", "));
    }
    return absl::OkStatus();
  }

 private:
  Term AddPort(const std::string& name, Role role, ir::Type type) {
    ABSL_RETURN_IF_ERROR(ir::CheckType(type));
    std::string port = PortName(name, role);
    if (!ports_.insert(port).second) return Invalid("two inputs are named \"", port, "\"");
    function_.inputs.push_back({std::move(port), role});
    return {emitter_, function_.body.AddParam(std::move(type))};
  }

  Expr UnlessFixed(const Expr& symbol) {
    names_.insert(symbol.text());
    const auto fixed = options_.fixed_dims.find(symbol.text());
    return fixed == options_.fixed_dims.end() ? symbol : Expr(fixed->second);
  }

  Expr OwnDimension(const std::string& input, size_t axis) {
    return UnlessFixed(emitter_.FreshSymbol(absl::StrCat(input, "_dim", axis)));
  }

  // Dimensions share a symbol if they have one name, and `pattern` does not tell them apart.
  Expr NamedDimension(const std::string& name, const std::string& input, size_t axis,
                      const Ints& pattern) {
    const Expr named = UnlessFixed(emitter_.NamedSymbol(name));
    if (named.AsInt() || !options_.state_inputs.empty()) return named;
    int64_t group = axis < pattern.size() ? pattern[axis] : -1;
    std::map<int64_t, Expr>& groups = symbols_[name];
    if (emitter_.choices().distrusts_names) group = std::ssize(groups);
    const auto [symbol, is_new] = groups.try_emplace(group, named);
    if (is_new && groups.size() > 1) symbol->second = OwnDimension(input, axis);
    speculation_.trusts_names |= !is_new;
    return symbol->second;
  }

  // Until the rank is known, the input passes for a scalar.
  std::vector<Dimension> OpenShape(const std::string& name, const Ints& pattern) {
    if (const auto fixed = options_.fixed_ranks.find(name); fixed != options_.fixed_ranks.end()) {
      ranks_fixed_.insert(name);
      return std::vector<Dimension>(fixed->second);
    }
    speculation_.unranked.push_back(name);
    return std::vector<Dimension>(pattern.size());
  }

  absl::StatusOr<Value> AddTensor(const std::string& name, const DeclaredType& type) {
    const auto& patterns = options_.specialization.patterns;
    const Ints pattern = patterns.contains(name) ? patterns.at(name) : Ints();
    Shape shape;
    for (const Dimension& dim : type.ranked ? type.shape : OpenShape(name, pattern)) {
      if (dim.size) {
        shape.emplace_back(*dim.size);
      } else if (dim.name.empty() || type.kind.optional) {
        // An absent tensor is empty, so it cannot share a dimension with other inputs.
        shape.push_back(OwnDimension(name, shape.size()));
      } else {
        shape.push_back(NamedDimension(dim.name, name, shape.size(), pattern));
      }
    }
    return Value(AddPort(name, Role::kTensor, {type.dtype, std::move(shape)}));
  }

  absl::StatusOr<Value> AddMap(const std::string& name, const DeclaredType& type) {
    if (type.kind.sequence) return Unsupported("it is a sequence of maps, which no op takes");
    const Expr count = emitter_.FreshSymbol(name + "_size");
    const Value map(Map{AddPort(name, Role::kKeys, {type.key_dtype, {count}}),
                        AddPort(name, Role::kValues, {type.dtype, {count}})});
    ABSL_RETURN_IF_ERROR(map.status());
    return map;
  }

  // A named dimension may differ from one of the tensors to the next.
  absl::StatusOr<Value> AddSequence(const std::string& name, const DeclaredType& type) {
    const Expr width = type.ranked ? type.shape.size() : emitter_.FreshSymbol(name + "_rank");
    const Term elements =
        AddPort(name, Role::kElements, {type.dtype, {emitter_.FreshSymbol(name + "_size")}});
    const Term shapes = AddPort(name, Role::kShapes,
                                {DType::kI64, {emitter_.FreshSymbol(name + "_length"), width}});
    Pattern pattern;
    if (type.ranked) pattern.shape.emplace();
    for (const Dimension& dim : type.shape) {
      const int axis = static_cast<int>(pattern.shape->size());
      pattern.shape->push_back(dim.size ? Expr(*dim.size) : Expr());
      if (!dim.size) continue;
      const Term differs = Not(Eq(Slice(shapes, 1, axis, 1), emitter_.Size(*dim.size)));
      ABSL_ASSIGN_OR_RETURN(const Expr misfits,
                            emitter_.ReadScalar(Reduce(differs.As(DType::kI64), "add", {0})));
      ABSL_RETURN_IF_ERROR(emitter_.Require(
          Eq(misfits, 0),
          absl::StrCat("dimension ", axis, " of each tensor in this input must be ", *dim.size)));
    }
    ABSL_ASSIGN_OR_RETURN(Sequence sequence, Sequence::Packed(elements, shapes, pattern));
    return Value(std::move(sequence));
  }

  const ImportOptions& options_;
  Emitter& emitter_;
  Speculation& speculation_ = emitter_.choices().speculation;
  ir::Function& function_;
  std::set<std::string> ports_;
  std::set<std::string> names_;  // Of the dimensions that can be fixed.
  std::set<std::string> ranks_fixed_;
  std::map<std::string, std::map<int64_t, Expr>> symbols_;  // By name, and by number in a pattern.
};

}  // namespace

absl::StatusOr<Values> AddInputs(const Graph& graph, const ImportOptions& options, Emitter& emitter,
                                 ir::Function& function) {
  const auto place = [](const std::string& name) { return absl::StrCat("input \"", name, "\""); };
  // The model's own names go first, so that no made-up name takes one of them.
  for (const auto& [name, type] : graph.inputs) {
    if (!type.ok()) return Within(place(name), type.status());
    for (const Dimension& dim : type->shape) {
      if (!dim.name.empty()) emitter.NamedSymbol(dim.name);
    }
  }
  for (const auto& [name, size] : options.fixed_dims) {
    if (size < 0) return Invalid("the dimension \"", name, "\" cannot have the size ", size);
  }
  InputBuilder builder(options, emitter, function);
  Values values;
  for (const auto& [name, type] : graph.inputs) {
    absl::StatusOr<Value> value = builder.Add(name, *type);
    if (!value.ok()) return Within(place(name), value.status());
    values.push_back(*std::move(value));
  }
  ABSL_RETURN_IF_ERROR(builder.CheckOptions());
  return values;
}

std::map<std::string, Term> AddWeights(const Graph& graph, const ImportOptions& options,
                                       Emitter& emitter, ir::Function& function) {
  std::map<std::string, Term> weights;
  for (const auto& [name, value] : graph.initializers) {
    if (!value.ok()) continue;
    emitter.choices().speculation.initializers.push_back(
        {name, value->dtype(), value->shape(), graph.defaults.contains(name)});
    Tensor initial = *value;
    if (const auto fed = options.specialization.fed.find(name);
        fed != options.specialization.fed.end()) {
      const absl::StatusOr<Tensor> zeros = Tensor::Allocate(value->dtype(), fed->second);
      if (!zeros.ok()) throw FailedTerm{zeros.status()};
      std::fill_n(zeros->data(), zeros->bytes(), std::byte{0});
      initial = *zeros;
    } else if (!options.replaceable.contains(name)) {
      continue;
    }
    function.inputs.push_back({.name = name, .initial = initial});
    weights.try_emplace(name, emitter, function.body.AddParam(ir::TypeOf(initial)));
  }
  return weights;
}

absl::Status CheckRanksKnown(const ImportOptions& options, Emitter& emitter) {
  for (const std::string& name : emitter.choices().speculation.unranked) {
    if (options.specialization.patterns.contains(name)) continue;
    // The stub takes only scalars, and leaves even those to another variant.
    emitter.Defer(absl::StrCat("the rank of input \"", name, "\""), 0);
    return Unsupported("input \"", name, "\" may have any rank. Give it one with --rank ", name,
                       "=N");
  }
  return absl::OkStatus();
}

absl::StatusOr<Values> StubOutputs(const Graph& graph, Emitter& emitter) {
  Values outputs;
  for (const DeclaredType& type : graph.output_types) {
    if (type.kind.map) {
      outputs.emplace_back(Map{emitter.Zeros(type.key_dtype, {0}),
                               emitter.Zeros(type.dtype, Shape(type.kind.sequence ? 2 : 1, 0))});
    } else if (type.kind.sequence) {
      ABSL_ASSIGN_OR_RETURN(const Sequence empty, Sequence::List(emitter, type.dtype, {}));
      outputs.emplace_back(empty);
    } else {
      outputs.emplace_back(emitter.Zeros(type.dtype, {0}));
    }
    if (type.kind.optional) outputs.back().present = emitter.Scalar(DType::kBool, 0);
  }
  return outputs;
}

absl::Status AddOutput(const std::string& name, const Value& value, ir::Function& function) {
  const auto add = [&](Role role, const Term& tensor) -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(function.body.results.emplace_back(), tensor.result());
    function.outputs.push_back({PortName(name, role), role});
    return absl::OkStatus();
  };
  if (value.present) ABSL_RETURN_IF_ERROR(add(Role::kPresence, *value.present));
  if (value.tensor()) return add(Role::kTensor, *value.tensor());
  if (const Map* map = value.map()) {
    ABSL_RETURN_IF_ERROR(add(Role::kKeys, map->keys));
    return add(Role::kValues, map->values);
  }
  const Sequence& sequence = *value.sequence();
  sequence.emitter().builder().set_sources({name});
  ABSL_RETURN_IF_ERROR(add(Role::kElements, sequence.Elements()));
  return add(Role::kShapes, sequence.Shapes(sequence.width()));
}

}  // namespace heddle::frontend::onnx_import
