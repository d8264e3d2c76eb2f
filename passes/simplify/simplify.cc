#include "passes/simplify/simplify.h"

#include <algorithm>
#include <cmath>

#include "absl/status/status_macros.h"
#include "ir/analysis/symbolic.h"
#include "ir/kernel/lower.h"
#include "ir/ops.h"
#include "ir/rewrite.h"
#include "ir/transforms/inline_calls.h"
#include "ir/transforms/te_rewrite.h"
#include "passes/simplify/dequantized.h"
#include "passes/simplify/fold_constants.h"
#include "passes/simplify/integer_sums.h"
#include "passes/simplify/merge_repeats.h"
#include "passes/simplify/requantize.h"

namespace heddle::passes {
namespace {

namespace ops = ir::ops;
using ir::Builder;
using ir::Keep;
using ir::Node;
using ir::Replacement;
using ir::Value;

Replacement FoldSizes(const Node& node, Builder& b, ir::SymbolicEvaluator& evaluator) {
  if (!node.op->is_pure() || node.op == &ops::kSizes || node.results.size() != 1) return Keep();
  const Value* value = node.result();
  if (value->type.dtype != DType::kI64) return Keep();
  const auto elements = evaluator.Elements(value);
  if (!elements) return Keep();
  ir::Ints shape;
  for (const ir::Expr& dim : value->type.shape) {
    if (!dim.AsInt()) return Keep();
    shape.push_back(*dim.AsInt());
  }
  return ir::ReplaceWith(b.Emit(ops::kSizes, {}, {{"values", *elements}, {"shape", shape}}));
}

// Asks the tensor expression, so that this holds for any op: a full slice, a product with 1, ...
Replacement RemoveIdentity(const Node& node) {
  if (!node.op->is_pure() || node.results.size() != 1) return Keep();
  const auto same_type = [&](const Value* v) { return v->type == node.result()->type; };
  if (std::ranges::none_of(node.operands, same_type)) return Keep();
  ABSL_ASSIGN_OR_RETURN(const te::Program program, ir::Lower(node));
  // Inlining many stages can take exponential room, and they are never an identity in practice.
  constexpr size_t kMostStages = 4;
  if (!program.requirements.empty() || te::Computes(program.outputs).size() > kMostStages)
    return Keep();
  const te::Tensor output = te::Inline(program.outputs[0]);
  for (size_t i = 0; i < node.operands.size(); ++i) {
    if (!same_type(node.operands[i])) continue;
    const ir::Expr same_element = program.inputs[i](ir::Vars(output.axes()));
    if (output.body() == ir::Simplifier(output.axes()).Simplify(same_element))
      return ir::ReplaceWith(node.operands[i]);
  }
  return Keep();
}

// Exporters scale attention's queries and keys. Scaling the product instead costs nothing in its
// epilogue, and leaves the operands as views. Only modest factors of wide floats move, since the
// product would otherwise overflow where it did not.
Replacement MoveScaleAfterMatmul(const Node& node, Builder& b) {
  if (node.op != &ops::kMatmul || !IsFloat(node.result()->type.dtype) ||
      BitWidth(node.result()->type.dtype) < 32) {
    return Keep();
  }
  std::vector<ir::Result> operands;
  double scale = 1;
  for (Value* operand : node.operands) {
    const Node* mul = ir::DefinedBy(operand, ops::kMul);
    for (int side = 0; mul && side < 2; ++side) {
      const Tensor* factor = AsConstant(mul->operands[side]);
      Value* other = mul->operands[1 - side];
      if (!factor || factor->size() != 1 || other->type != operand->type) continue;
      if (const double size = std::fabs(factor->FloatAt(0)); size >= 1.0 / 64 && size <= 64) {
        scale *= factor->FloatAt(0);
        operand = other;
        break;
      }
    }
    operands.emplace_back(operand);
  }
  if (*operands[0] == node.operands[0] && *operands[1] == node.operands[1]) return Keep();
  return ir::ReplaceWith(b.Emit(
      ops::kMul, {b.Emit(ops::kMatmul, operands), b.Scalar(node.result()->type.dtype, scale)}));
}

absl::StatusOr<bool> ApplyLocalRules(ir::Module& module, ConstantFolder& folder) {
  ir::SymbolicEvaluator evaluator;
  const absl::flat_hash_set<const Node*> widenings = FindWidenedFactors(module);
  return ir::RewriteNodes(module, [&](Node& node, Builder& b) {
    Replacement result = widenings.contains(&node) ? Keep() : folder.Fold(node, b);
    const auto undecided = [&] { return result.ok() && result->empty(); };
    if (undecided()) result = FoldSizes(node, b, evaluator);
    if (undecided()) result = RemoveIdentity(node);
    for (const auto rule :
         {ShareZeroPoint, MoveCodes, SumCodes, Requantize, MoveScaleAfterMatmul}) {
      if (undecided()) result = rule(node, b);
    }
    return result;
  });
}

}  // namespace

absl::StatusOr<bool> Simplify(ir::Module& module) {
  ConstantFolder folder(module);
  ABSL_ASSIGN_OR_RETURN(const bool inlined, ir::InlineCalls(module));
  for (bool changed = inlined;; changed = true) {
    ABSL_ASSIGN_OR_RETURN(const bool rewrote, ApplyLocalRules(module, folder));
    ABSL_ASSIGN_OR_RETURN(const bool merged, MergeRepeats(module));
    if (!rewrote && !merged) return changed;
  }
}

}  // namespace heddle::passes
