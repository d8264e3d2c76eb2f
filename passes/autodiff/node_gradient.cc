#include "passes/autodiff/node_gradient.h"

#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "ir/lower.h"
#include "ir/ops.h"
#include "ir/te_rewrite.h"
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

absl::StatusOr<te::Tensor> Registered(const ir::Node& node, int operand,
                                      const ir::GradientContext& context) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<te::Tensor> gradients, node.op->gradient(context));
  const ir::Type& type = node.operands[operand]->type;
  if (gradients.size() != node.operands.size() || !gradients[operand].op() ||
      ir::Type{gradients[operand].dtype(), gradients[operand].shape()} != type) {
    return absl::InvalidArgumentError(absl::StrCat("the gradient of the op ", node.op->name,
                                                   " must give a tensor per operand, and operand ",
                                                   operand, " is ", ir::ToString(type)));
  }
  return gradients[operand];
}

}  // namespace

bool HasTensorExpression(const ir::Node& node) {
  return node.op->is_pure() || node.op == &ops::kFused || node.op == &ops::kAppend;
}

ir::Result EmitGradient(const ir::Node& node, int operand, std::span<ir::Value* const> heads,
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

  te::Tensor gradient;
  if (node.op->gradient) {
    ABSL_ASSIGN_OR_RETURN(gradient, Registered(node, operand, context));
  } else {
    ABSL_ASSIGN_OR_RETURN(const std::vector<te::Tensor> derived,
                          Gradient(nonzero, std::span(forward.inputs).subspan(operand, 1)));
    gradient = te::Rebuild(derived, std::move(stored))[0];
  }
  if (!gradient.is_placeholder() && gradient.body().AsFloat() == 0) return nullptr;
  ABSL_ASSIGN_OR_RETURN(
      const ir::Node* compute,
      passes::EmitCompute({inputs, te::DistinctComputes({gradient})}, values, builder));
  return compute->result();
}

}  // namespace heddle::autodiff
