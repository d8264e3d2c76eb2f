#include "passes/cpu/kernel_editor.h"

#include <algorithm>
#include <memory>

#include "absl/status/status_macros.h"
#include "ir/analysis/evaluate.h"
#include "ir/rewrite.h"
#include "ir/transforms/te_rewrite.h"
#include "passes/cpu/own_kernel.h"

namespace heddle::cpu {

KernelEditor::KernelEditor(const ir::Node& node, ir::Builder& builder)
    : program_(*node.attrs.Get<ir::TeProgram>("te")), operands_(node.operands), builder_(builder) {
  for (size_t i = 0; i < operands_.size(); ++i) {
    if (ir::AsConstant(operands_[i])) constants_.insert(program_.inputs[i]);
  }
}

std::optional<Tensor> KernelEditor::Evaluate(const te::Tensor& compute) const {
  const te::Program program = {te::Reads(compute.body()), {compute}};
  if (!te::Symbols(program).empty()) return std::nullopt;
  std::vector<Tensor> inputs;
  for (const te::Tensor& input : program.inputs) {
    if (!constants_.contains(input)) return std::nullopt;
    const auto position = std::ranges::find(program_.inputs, input) - program_.inputs.begin();
    inputs.push_back(*ir::AsConstant(operands_[position]));
  }
  const absl::StatusOr<std::vector<Tensor>> outputs = te::Evaluate(program, inputs);
  return outputs.ok() ? std::optional(outputs->front()) : std::nullopt;
}

te::Tensor KernelEditor::AddConstant(const Tensor& value) {
  const ir::Type& type = operands_.emplace_back(builder_.Constant(value))->type;
  constants_.insert(
      program_.inputs.emplace_back(te::Placeholder("weights", type.dtype, type.shape)));
  return program_.inputs.back();
}

absl::StatusOr<std::vector<ir::Value*>> KernelEditor::Run(Rewrite rewrite) && {
  absl::Status status;
  bool changed = false;
  te::InlineOptions views = {.allowed = absl::flat_hash_set<te::Tensor>()};
  program_.outputs = te::Rebuild(program_.outputs, {}, [&](const auto&, te::Tensor tensor) {
    if (!views.allowed->empty()) tensor = te::Inline(tensor, views);
    if (!tensor.is_reduction()) return tensor;
    const absl::StatusOr<te::Tensor> result = rewrite(tensor, *this);
    status.Update(result.status());
    if (!result.ok() || *result == tensor) return tensor;
    changed = true;
    if (!result->is_reduction()) views.allowed->insert(*result);
    return *result;
  });
  ABSL_RETURN_IF_ERROR(status);
  if (!changed) return std::vector<ir::Value*>();
  ABSL_ASSIGN_OR_RETURN(
      const ir::Node* node,
      builder_.EmitNode(ir::ops::kCompute, operands_,
                        {{"te", std::make_shared<const te::Program>(std::move(program_))}}));
  return node->Results();
}

absl::StatusOr<bool> KernelEditor::RewriteReductions(ir::Module& module, Rewrite rewrite) {
  return ir::RewriteNodes(module, [&](ir::Node& node, ir::Builder& builder) -> ir::Replacement {
    if (!IsOwnKernel(node)) return std::vector<ir::Value*>();
    return KernelEditor(node, builder).Run(rewrite);
  });
}

}  // namespace heddle::cpu
