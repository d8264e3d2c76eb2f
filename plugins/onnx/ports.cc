#include "plugins/onnx/ports.h"

#include <set>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_join.h"
#include "plugins/onnx/error.h"

namespace heddle::onnx_import {
namespace {

std::string PortName(const std::string& value, Role role) {
  if (role == Role::kPresence) return value + ".present";
  return role == Role::kShapes ? value + ".shapes" : value;
}

class InputBuilder {
 public:
  InputBuilder(const std::map<std::string, int64_t>& fixed_dims, Emitter& emitter,
               ir::Function& function)
      : fixed_dims_(fixed_dims), emitter_(emitter), function_(function) {}

  absl::StatusOr<Value> Add(const std::string& name, const DeclaredType& type) {
    emitter_.builder().set_sources({name});
    std::optional<Term> present;
    if (type.kind.optional) present = AddPort(name, Role::kPresence, {DType::kBool});
    ABSL_ASSIGN_OR_RETURN(Value value,
                          type.kind.sequence ? AddSequence(name, type) : AddTensor(name, type));
    ABSL_RETURN_IF_ERROR(value.status());
    if (present) ABSL_RETURN_IF_ERROR(present->status());
    value.present = present;
    return value;
  }

  absl::Status CheckFixedDims() const {
    for (const auto& [name, size] : fixed_dims_) {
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
    const auto fixed = fixed_dims_.find(symbol.text());
    return fixed == fixed_dims_.end() ? symbol : Expr(fixed->second);
  }

  absl::StatusOr<Value> AddTensor(const std::string& name, const DeclaredType& type) {
    if (!type.ranked) {
      return Unsupported("its rank is unknown. Declare a shape, whose dimensions may be symbolic");
    }
    Shape shape;
    for (const Dimension& dim : type.shape) {
      if (dim.size) {
        shape.emplace_back(*dim.size);
      } else if (dim.name.empty() || type.kind.optional) {
        // An absent tensor is empty, so it cannot share a dimension with other inputs.
        shape.push_back(
            UnlessFixed(emitter_.FreshSymbol(absl::StrCat(name, "_dim", shape.size()))));
      } else {
        shape.push_back(UnlessFixed(emitter_.NamedSymbol(dim.name)));
      }
    }
    return Value(AddPort(name, Role::kTensor, {type.dtype, std::move(shape)}));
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

  const std::map<std::string, int64_t>& fixed_dims_;
  Emitter& emitter_;
  ir::Function& function_;
  std::set<std::string> ports_;
  std::set<std::string> names_;  // Of the dimensions that can be fixed.
};

}  // namespace

absl::StatusOr<Values> AddInputs(const Graph& graph,
                                 const std::map<std::string, int64_t>& fixed_dims, Emitter& emitter,
                                 ir::Function& function) {
  const auto place = [](const std::string& name) { return absl::StrCat("input \"", name, "\""); };
  // The model's own names go first, so that no made-up name takes one of them.
  for (const auto& [name, type] : graph.inputs) {
    if (!type.ok()) return Within(place(name), type.status());
    for (const Dimension& dim : type->shape) {
      if (!dim.name.empty()) emitter.NamedSymbol(dim.name);
    }
  }
  for (const auto& [name, size] : fixed_dims) {
    if (size < 0) return Invalid("the dimension \"", name, "\" cannot have the size ", size);
  }
  InputBuilder builder(fixed_dims, emitter, function);
  Values values;
  for (const auto& [name, type] : graph.inputs) {
    absl::StatusOr<Value> value = builder.Add(name, *type);
    if (!value.ok()) return Within(place(name), value.status());
    values.push_back(*std::move(value));
  }
  ABSL_RETURN_IF_ERROR(builder.CheckFixedDims());
  return values;
}

absl::Status AddOutput(const std::string& name, const Value& value, ir::Function& function) {
  const auto add = [&](Role role, const Term& tensor) -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(function.body.results.emplace_back(), tensor.result());
    function.outputs.push_back({PortName(name, role), role});
    return absl::OkStatus();
  };
  if (value.present) ABSL_RETURN_IF_ERROR(add(Role::kPresence, *value.present));
  if (value.tensor()) return add(Role::kTensor, *value.tensor());
  const Sequence& sequence = *value.sequence();
  sequence.emitter().builder().set_sources({name});
  ABSL_RETURN_IF_ERROR(add(Role::kElements, sequence.Elements()));
  return add(Role::kShapes, sequence.Shapes(sequence.width()));
}

}  // namespace heddle::onnx_import
