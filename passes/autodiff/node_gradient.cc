#include "passes/autodiff/node_gradient.h"

#include <vector>

#include "absl/status/status_macros.h"
#include "base/invalid.h"
#include "ir/kernel/lower.h"
#include "ir/ops.h"
#include "ir/transforms/te_rewrite.h"
#include "passes/autodiff/gradient.h"
#include "passes/common/emit_compute.h"

namespace heddle::autodiff {
namespace {

namespace ops = ir::ops;

// Lower would put a scalar constant into the bodies, where a registered gradient cannot see it.
absl::StatusOr<te::Program> ForwardOf(const ir::Node& node) {
  if (node.op == &ops::kFused) return ir::Lower(node);
  if (node.op == &ops::kAppend)
    return ir::Define(ops::kConcat.define, node.operands, {{"axis", int64_t{0}}});
  return ir::Define(node.op->define, node.operands, node.attrs);
}

ir::Tensors Registered(const ir::Node& node, std::span<const int> operands,
                       const ir::GradientContext& context) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<te::Tensor> all, node.op->gradient(context));
  std::vector<te::Tensor> gradients;
  for (const int i : operands) {
    const ir::Type& type = node.operands[i]->type;
    if (all.size() != node.operands.size() || !all[i].op() ||
        ir::Type{all[i].dtype(), all[i].shape()} != type) {
      return Invalid("the gradient of the op ", node.op->name,
                     " must give a tensor per operand, and operand ", i, " is ", ToString(type));
    }
    gradients.push_back(all[i]);
  }
  return gradients;
}

}  // namespace

bool HasTensorExpression(const ir::Node& node) {
  return node.op->is_pure() || node.op == &ops::kFused || node.op == &ops::kAppend;
}

absl::StatusOr<std::vector<ir::Value*>> EmitGradients(const ir::Node& node,
                                                      std::span<const int> operands,
                                                      std::span<ir::Value* const> heads,
                                                      ir::Builder& builder) {
  ABSL_ASSIGN_OR_RETURN(const te::Program forward, ForwardOf(node));
  std::vector<te::Tensor> inputs = forward.inputs;
  std::vector<ir::Value*> values = node.operands;
  const auto add_input = [&](const char* name, ir::Value* value) {
    values.push_back(value);
    return inputs.emplace_back(te::Placeholder(name, value->type.dtype, value->type.shape));
  };

  const ir::OpContext op_context(forward.inputs, node.attrs);
  ir::GradientContext context = {op_context};
  te::TensorMap stored;
  std::vector<Head> nonzero;
  for (int i = 0; const te::Tensor& output : forward.outputs) {
    stored[output] = context.results.emplace_back(add_input("y", node.result(i)));
    if (ir::Value* head = heads[i++]) {
      nonzero.push_back({output, context.heads.emplace_back(add_input("head", head))});
    } else {
      context.heads.push_back(te::Compute(
          "zeros", output.shape(), [&](te::Indices) { return ir::Constant(output.dtype(), 0); }));
    }
  }

  std::vector<te::Tensor> gradients;
  if (node.op->gradient) {
    ABSL_ASSIGN_OR_RETURN(gradients, Registered(node, operands, context));
  } else {
    std::vector<te::Tensor> wrt;
    for (const int i : operands) wrt.push_back(forward.inputs[i]);
    ABSL_ASSIGN_OR_RETURN(gradients, Gradient(nonzero, wrt));
    gradients = te::Rebuild(gradients, std::move(stored));
  }
  std::vector<ir::Value*> results;
  for (const te::Tensor& gradient : gradients) {
    ir::Value*& result = results.emplace_back();
    if (!gradient.is_placeholder() && gradient.body().AsFloat() == 0) continue;
    ABSL_ASSIGN_OR_RETURN(
        const ir::Node* compute,
        passes::EmitCompute({inputs, te::DistinctComputes({gradient})}, values, builder));
    result = compute->result();
  }
  return results;
}

}  // namespace heddle::autodiff
