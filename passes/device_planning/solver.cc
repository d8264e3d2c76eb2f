#include "passes/device_planning/solver.h"

#include <deque>
#include <span>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "ir/devices/annotations.h"
#include "ir/devices/host_reads.h"
#include "ir/ops.h"
#include "passes/device_planning/kernel_scopes.h"
#include "passes/device_planning/origin.h"
#include "passes/device_planning/unifier.h"

namespace heddle::passes {
namespace {

namespace ops = ir::ops;
using ir::Block;
using ir::Function;
using ir::Node;
using ir::Value;
using ir::VirtualDevice;
using Variable = Unifier::Variable;
using Variables = std::vector<Variable>;

// `where` is the part of the module that brought the two demands together.
absl::Status Report(const std::optional<Clash>& clash, const Origin& where) {
  if (!clash) return absl::OkStatus();
  const auto describe = [](const Demand& demand) {
    return absl::StrCat(Describe(demand.origin), " is on ", ToString(*demand.device));
  };
  return absl::InvalidArgumentError(absl::StrCat(
      Describe(where), " needs one device, but ", describe(clash->first), " and ",
      describe(clash->second), ". Put an on_device or a device_copy where the device changes."));
}

class Solver {
 public:
  explicit Solver(const ir::CompilationConfig& config) : config_(config) {}

  absl::Status Solve(ir::Module& module) {
    // Signatures come first, since a call may precede its callee.
    for (Function& function : module.functions) ABSL_RETURN_IF_ERROR(Declare(function));
    for (Function& function : module.functions) ABSL_RETURN_IF_ERROR(Constrain(function));
    PreferHost();
    for (const auto& [body, result] : free_annotations_) {
      // Sides that cannot be joined get a copy.
      std::ignore = unifier_.Unify(body, result);
    }
    for (const Variable variable : solved_before_) unifier_.SettleScope(variable);
    for (const Function& function : module.functions) Default(function);
    return Record();
  }

 private:
  struct FunctionVariables {
    Variables params;
    Variables results;
    Variables all;
  };

  // What a variable stands for.
  struct Slot {
    VirtualDevice* device;
    Origin origin;
  };

  // Variables.

  // A value with a recorded device is on that device.
  absl::StatusOr<Variable> AddVariable(VirtualDevice& device, const Origin& origin) {
    const Variable variable = unifier_.Add();
    slots_.push_back({&device, origin});
    current_->all.push_back(variable);
    if (device.type && device.ordinal && device.target) solved_before_.push_back(variable);
    ABSL_RETURN_IF_ERROR(Require(variable, device, origin));
    return variable;
  }

  absl::Status Define(Value* value) {
    if (DefinedBy(value, ops::kConstant)) {
      value->device = {};
    } else if (!variables_.contains(value)) {
      ABSL_ASSIGN_OR_RETURN(variables_[value], AddVariable(value->device, {function_, value}));
    }
    return absl::OkStatus();
  }

  absl::Status Define(const std::vector<std::unique_ptr<Value>>& values) {
    for (const auto& value : values) ABSL_RETURN_IF_ERROR(Define(value.get()));
    return absl::OkStatus();
  }

  // A constant has none, so nothing constrains it.
  std::optional<Variable> VariableOf(const Value* value) const {
    const auto it = variables_.find(value);
    return it == variables_.end() ? std::nullopt : std::optional(it->second);
  }

  void Enter(const Function& function) {
    function_ = &function;
    current_ = &functions_[function.name];
  }

  absl::Status Declare(Function& function) {
    Enter(function);
    ABSL_RETURN_IF_ERROR(Define(function.body.params));
    current_->params = current_->all;
    for (ir::Output& output : function.outputs) {
      ABSL_ASSIGN_OR_RETURN(current_->results.emplace_back(),
                            AddVariable(output.device, {function_, &output}));
    }
    return absl::OkStatus();
  }

  // Constraints.

  absl::StatusOr<const VirtualDevice*> Canonicalize(const VirtualDevice& device,
                                                    const Origin& origin) const {
    const absl::StatusOr<const VirtualDevice*> canonical = config_.Canonicalize(device);
    if (canonical.ok()) return canonical;
    return absl::Status(canonical.status().code(),
                        absl::StrCat(Describe(origin), ": ", canonical.status().message()));
  }

  absl::Status Require(std::optional<Variable> variable, const VirtualDevice& device,
                       const Origin& origin) {
    if (!variable || device.unconstrained()) return absl::OkStatus();
    // A device with no type gets its target later, along with its type.
    ABSL_ASSIGN_OR_RETURN(const VirtualDevice* wanted,
                          device.type ? Canonicalize(device, origin) : &kept_.emplace_back(device));
    return Report(unifier_.Require(*variable, {wanted, origin}), origin);
  }

  absl::Status Match(std::optional<Variable> a, std::optional<Variable> b, const Origin& where,
                     Unifier::Scopes scopes = Unifier::Scopes::kShared) {
    return a && b ? Report(unifier_.Unify(*a, *b, scopes), where) : absl::OkStatus();
  }

  // Matches each of `values` with the result of `node` at its position.
  template <typename Values>
  absl::Status MatchResults(const Node& node, const Values& values) {
    for (int i = 0; const auto& value : values) {
      ABSL_RETURN_IF_ERROR(
          Match(VariableOf(node.result(i++)), VariableOf(&*value), {function_, &node}));
    }
    return absl::OkStatus();
  }

  absl::Status Constrain(Function& function) {
    Enter(function);
    host_arithmetic_ = ir::HostArithmetic(function.body);
    for (Value* read : ir::HostReads(function.body)) {
      // Only parameters have variables so far.
      if (const auto param = VariableOf(ir::StripAnnotations(read))) for_host_.push_back(*param);
    }
    ABSL_RETURN_IF_ERROR(Constrain(function.body));
    for (size_t i = 0; i < function.outputs.size(); ++i) {
      const Value* result = function.body.results[i];
      // Returning a body-only annotation fixes it: the function was marked, not just its last step.
      if (const auto annotation = ir::ReadAnnotation(result);
          annotation && annotation->form() == ir::AnnotationForm::kBodyOnly) {
        ABSL_RETURN_IF_ERROR(
            Require(VariableOf(result), annotation->body_device, {function_, result}));
      }
      ABSL_RETURN_IF_ERROR(
          Match(current_->results[i], VariableOf(result), {function_, &function.outputs[i]}));
    }
    return absl::OkStatus();
  }

  absl::Status Constrain(Block& block) {
    for (Node& node : block.nodes) {
      ABSL_RETURN_IF_ERROR(Define(node.results));
      ABSL_RETURN_IF_ERROR(Constrain(node));
    }
    return absl::OkStatus();
  }

  // What the host reads is unconstrained, since it is copied there from wherever it is.
  absl::Status Constrain(Node& node) {
    if (node.op == &ops::kConstant) return absl::OkStatus();
    if (node.op == &ops::kOnDevice) return ConstrainSides(node, "body", "result");
    if (node.op == &ops::kDeviceCopy) return ConstrainSides(node, "from", "to");
    if (node.op == &ops::kIf || node.op == &ops::kLoop) return ConstrainControl(node);
    if (node.op == &ops::kCall) return ConstrainCall(node);
    if (ir::IsHostCall(node)) return ConstrainHostCall(node);
    if (IsScopedKernel(node)) return ConstrainScopedKernel(node);
    return ConstrainPrimitive(node, Unifier::Scopes::kShared);
  }

  absl::Status ConstrainSides(const Node& node, std::string_view in, std::string_view out) {
    const auto& operand_device = node.attrs.Get<VirtualDevice>(in);
    const auto& result_device = node.attrs.Get<VirtualDevice>(out);
    const bool is_free = operand_device.unconstrained() && result_device.unconstrained();
    for (int i = 0; i < std::ssize(node.operands); ++i) {
      const Origin origin = {function_, node.result(i)};
      const std::optional<Variable> operand = VariableOf(node.operands[i]);
      const Variable result = variables_.at(node.result(i));
      ABSL_RETURN_IF_ERROR(Require(operand, operand_device, origin));
      ABSL_RETURN_IF_ERROR(Require(result, result_device, origin));
      if (is_free && operand) free_annotations_.emplace_back(*operand, result);
    }
    return absl::OkStatus();
  }

  // All that can become a result of an `if` or a loop is on that result's device.
  absl::Status ConstrainControl(Node& node) {
    ABSL_RETURN_IF_ERROR(MatchResults(node, std::span(node.operands).subspan(HostOperands(node))));
    for (Block& block : node.blocks) {
      ABSL_RETURN_IF_ERROR(Define(block.params));
      ABSL_RETURN_IF_ERROR(MatchResults(node, block.params));
      ABSL_RETURN_IF_ERROR(Constrain(block));
      ABSL_RETURN_IF_ERROR(
          MatchResults(node, std::span(block.results).subspan(HostBlockResults(node))));
    }
    return absl::OkStatus();
  }

  absl::Status ConstrainCall(const Node& node) {
    const FunctionVariables& callee = functions_.at(node.attrs.Get<std::string>("callee"));
    const Origin where = {function_, &node};
    for (size_t i = 0; i < callee.params.size(); ++i) {
      ABSL_RETURN_IF_ERROR(Match(VariableOf(node.operands[i]), callee.params[i], where));
    }
    for (int i = 0; i < std::ssize(callee.results); ++i) {
      ABSL_RETURN_IF_ERROR(Match(VariableOf(node.result(i)), callee.results[i], where));
    }
    return absl::OkStatus();
  }

  absl::Status ConstrainHostCall(const Node& node) {
    for (const auto& result : node.results) {
      ABSL_RETURN_IF_ERROR(Require(VariableOf(result.get()), config_.host(), {function_, &node}));
    }
    return absl::OkStatus();
  }

  absl::Status ConstrainScopedKernel(Node& node) {
    Block& body = node.blocks[0];
    ABSL_RETURN_IF_ERROR(Define(body.params));
    for (size_t i = 0; i < body.params.size(); ++i) {
      ABSL_RETURN_IF_ERROR(Match(VariableOf(node.operands[i]), VariableOf(body.params[i].get()),
                                 {function_, &node}));
    }
    for (Value* result : body.results) ABSL_RETURN_IF_ERROR(Define(result));
    ABSL_RETURN_IF_ERROR(MatchResults(node, body.results));
    return ConstrainPrimitive(node, Unifier::Scopes::kApart);
  }

  absl::Status ConstrainPrimitive(const Node& node, Unifier::Scopes scopes) {
    if (node.results.empty()) return absl::OkStatus();
    const Variable device = variables_.at(node.result());
    (host_arithmetic_.contains(&node) ? for_host_ : computed_).push_back(device);
    const Origin where = {function_, &node};
    for (const Value* operand : node.operands) {
      ABSL_RETURN_IF_ERROR(Match(device, VariableOf(operand), where, scopes));
    }
    for (const auto& result : std::span(node.results).subspan(1)) {
      ABSL_RETURN_IF_ERROR(Match(device, VariableOf(result.get()), where, scopes));
    }
    return absl::OkStatus();
  }

  // Defaults.

  // What the host reads starts there if it can, but must not drag any other work along.
  void PreferHost() {
    if (for_host_.empty()) return;
    absl::flat_hash_set<Variable> busy;
    for (const Variable variable : computed_) busy.insert(unifier_.Representative(variable));
    std::erase_if(for_host_, [&](Variable variable) {
      return busy.contains(unifier_.Representative(variable)) ||
             !unifier_.Device(variable).unconstrained();
    });
    unifier_.Default(for_host_, {&config_.host()});
  }

  void Default(const Function& function) {
    const FunctionVariables& variables = functions_.at(function.name);
    unifier_.Default(variables.results, {&config_.default_device()});
    // The first result stands for them all.
    const VirtualDevice* result = variables.results.empty()
                                      ? &config_.default_device()
                                      : &kept_.emplace_back(unifier_.Device(variables.results[0]));
    unifier_.Default(variables.all, {result});
  }

  absl::Status Record() {
    for (Variable variable = 0; const Slot& slot : slots_) {
      VirtualDevice device = unifier_.Device(variable++);
      if (!device.ordinal) device.ordinal = 0;
      ABSL_ASSIGN_OR_RETURN(const VirtualDevice* canonical, Canonicalize(device, slot.origin));
      *slot.device = *canonical;
    }
    return absl::OkStatus();
  }

  const ir::CompilationConfig& config_;
  Unifier unifier_;
  std::deque<VirtualDevice> kept_;  // The demanded devices that the config cannot intern.
  std::vector<Slot> slots_;         // By variable.
  absl::flat_hash_map<const Value*, Variable> variables_;
  absl::flat_hash_map<std::string_view, FunctionVariables> functions_;

  std::vector<std::pair<Variable, Variable>> free_annotations_;  // Their two sides.
  Variables for_host_;  // Parameters that the host reads, and the results of host arithmetic.
  Variables computed_;  // The results of all other primitives.
  // Those that arrived with a whole device. A scope that an earlier plan left open stays open.
  Variables solved_before_;

  // Of the function that is being visited.
  const Function* function_ = nullptr;
  FunctionVariables* current_ = nullptr;
  absl::flat_hash_set<const Node*> host_arithmetic_;
};

}  // namespace

absl::Status SolveDevices(ir::Module& module, const ir::CompilationConfig& config) {
  return Solver(config).Solve(module);
}

}  // namespace heddle::passes
