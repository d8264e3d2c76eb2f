#include "ir/kernel/lower.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "base/invalid.h"
#include "ir/ops.h"
#include "ir/transforms/te_rewrite.h"

namespace heddle::ir {
namespace {

// A `compute` node that is made of others keeps their messages, which name them as Describe does.
std::string Locate(const Node& node, const std::string& message) {
  const bool names_a_node = message.starts_with("node \"") || message.starts_with("node of op ");
  if (node.op == &ops::kCompute && names_a_node) return message;
  return absl::StrCat(Describe(node), ": ", message);
}

// Lowers the nodes of one kernel, each over the tensors of those before it.
class Lowering {
 public:
  // Makes `operand` the program's next input, which the nodes know as `alias`.
  void AddInput(const Value* operand, const Value* alias) {
    const Type& type = operand->type;
    tensors_[alias] = program_.inputs.emplace_back(
        te::Placeholder(absl::StrCat("x", program_.inputs.size()), type.dtype, type.shape));
    // A single number is better in the code than in memory, where nothing could fold with it.
    if (const Tensor* constant = AsConstant(operand); constant && constant->size() == 1) {
      const Expr value = ElementOf(*constant, 0);
      tensors_[alias] = te::Compute("scalar", type.shape, [&](te::Indices) { return value; });
    }
  }

  absl::Status AddNode(const Node& node) {
    if (!node.op->define) return Invalid(Describe(node), " cannot be part of a kernel");
    ABSL_ASSIGN_OR_RETURN(const te::Program own,
                          Define(node.op->define, node.operands, node.attrs));
    for (const auto& [condition, message] : own.requirements) {
      program_.requirements.push_back({condition, Locate(node, message)});
    }
    te::TensorMap operands;
    for (size_t i = 0; i < own.inputs.size(); ++i)
      operands[own.inputs[i]] = tensors_.at(node.operands[i]);
    const auto locate_failures = [&](const Expr& body, std::span<const Axis>) {
      return Rewrite(body, [&](const Expr& e) {
        return e.is(ExprKind::kFail) ? Fail(e.dtype(), Locate(node, e.text())) : e;
      });
    };
    const std::vector<te::Tensor> outputs =
        te::Rebuild(own.outputs, std::move(operands), [&](const auto&, const te::Tensor& tensor) {
          return te::TransformBody(tensor, locate_failures);
        });
    for (size_t i = 0; i < outputs.size(); ++i) tensors_[node.results[i].get()] = outputs[i];
    return absl::OkStatus();
  }

  void AddOutput(const Value* value) { program_.outputs.push_back(tensors_.at(value)); }

  te::Program Finish() && {
    program_.outputs = te::DistinctComputes(std::move(program_.outputs));
    return std::move(program_);
  }

 private:
  te::Program program_;
  absl::flat_hash_map<const Value*, te::Tensor> tensors_;
};

}  // namespace

bool IsLowerable(const Node& node) { return node.op->define || node.op == &ops::kFused; }

absl::StatusOr<te::Program> Lower(const Node& node) {
  Lowering lowering;
  if (node.op == &ops::kFused) {
    const Block& body = node.blocks[0];
    for (size_t i = 0; i < node.operands.size(); ++i) {
      lowering.AddInput(node.operands[i], body.params[i].get());
    }
    for (const Node& inner : body.nodes) ABSL_RETURN_IF_ERROR(lowering.AddNode(inner));
    for (const Value* result : body.results) lowering.AddOutput(result);
  } else {
    for (const Value* operand : node.operands) lowering.AddInput(operand, operand);
    ABSL_RETURN_IF_ERROR(lowering.AddNode(node));
    for (const auto& result : node.results) lowering.AddOutput(result.get());
  }
  return std::move(lowering).Finish();
}

}  // namespace heddle::ir
