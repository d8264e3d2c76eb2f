#include "passes/simplify/fold_constants.h"

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "ir/analysis/evaluate.h"
#include "ir/kernel/lower.h"
#include "ir/ops.h"
#include "ir/transforms/te_rewrite.h"

namespace heddle::passes {
namespace {

using ir::Keep;

// A constant with no more elements than this is too small to be a weight worth keeping compact.
constexpr int64_t kSmall = 1024;
// Folding is far slower than a kernel, so it leaves longer sums to the run.
constexpr int64_t kMostFoldedTerms = 1 << 24;
// The budget has these bytes, and room for each weight to pass through this many nodes.
constexpr double kSpareBytes = 64 << 20;
constexpr double kFoldsPerWeight = 8;

// These take tensors that have no symbols.
int64_t Elements(const te::Tensor& tensor) { return *ir::Product(tensor.shape()).AsInt(); }

double Bytes(std::span<const te::Tensor> tensors) {
  double bytes = 0;
  for (const te::Tensor& t : tensors)
    bytes += static_cast<double>(ByteSize(t.dtype(), Elements(t)));
  return bytes;
}

bool TakesLong(const te::Tensor& compute) {
  if (!compute.is_reduction()) return false;
  // A range may depend on other axes, or on data.
  ir::Simplifier ranges(compute.axes());
  for (const ir::Axis& axis : te::Reduction::Of(compute.body()).axes) ranges.Bind(axis);
  return !ranges.CanProve(Le(te::Iterations(compute), kMostFoldedTerms));
}

}  // namespace

ConstantFolder::ConstantFolder(const ir::Module& module) : bytes_left_(kSpareBytes) {
  for (const ir::Function& function : module.functions) {
    Walk(function.body, [&](const ir::Node& node) {
      if (node.op != &ir::ops::kConstant) return;
      bytes_left_ += kFoldsPerWeight * static_cast<double>(AsConstant(node.result())->bytes());
    });
  }
}

ir::Replacement ConstantFolder::Fold(const ir::Node& node, ir::Builder& b) {
  if (!node.op->is_pure() || !std::ranges::all_of(node.operands, ir::AsConstant)) return Keep();
  ABSL_ASSIGN_OR_RETURN(const te::Program program, ir::Lower(node));
  if (!te::Symbols(program).empty() || !program.requirements.empty()) return Keep();

  std::vector<Tensor> inputs;
  for (const ir::Value* operand : node.operands) inputs.push_back(*AsConstant(operand));
  if (node.op == &ir::ops::kReshape) {
    std::vector<int64_t> shape;
    for (const ir::Expr& dim : node.result()->type.shape) shape.push_back(*dim.AsInt());
    return ir::ReplaceWith(b.Constant({inputs[0].dtype(), std::move(shape), inputs[0].storage()}));
  }
  const auto grows = [&, input_bytes = Bytes(program.inputs)](const te::Tensor& output) {
    return Elements(output) > kSmall && Bytes({&output, 1}) > input_bytes;
  };
  const std::vector<te::Tensor> computes = te::Computes(program.outputs);
  if (std::ranges::any_of(program.outputs, grows) || std::ranges::any_of(computes, TakesLong) ||
      Bytes(computes) > bytes_left_) {
    return Keep();
  }

  // A node that fails may be on a path that never runs, so the failure waits for the run.
  const absl::StatusOr<std::vector<Tensor>> outputs = te::Evaluate(program, inputs);
  if (!outputs.ok()) return Keep();
  bytes_left_ -= Bytes(program.outputs);
  std::vector<ir::Value*> constants;
  for (const Tensor& output : *outputs) constants.push_back(b.Constant(output));
  return constants;
}

}  // namespace heddle::passes
