#include "passes/simplify/simplify.h"

#include <algorithm>
#include <cmath>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status_macros.h"
#include "ir/evaluate.h"
#include "ir/inline_calls.h"
#include "ir/lower.h"
#include "ir/ops.h"
#include "ir/rewrite.h"
#include "ir/symbolic.h"
#include "ir/te_rewrite.h"
#include "passes/simplify/dequantized.h"
#include "passes/simplify/integer_sums.h"
#include "passes/simplify/requantize.h"
#include "passes/simplify/rule.h"

namespace heddle::passes {
namespace {

namespace ops = ir::ops;
using ir::Builder;
using ir::Node;
using ir::Replacement;
using ir::Value;

// A constant with no more elements than this is too small to be a weight worth keeping compact.
constexpr int64_t kSmall = 1024;
// Folding is far slower than a kernel, so it leaves longer sums to the run.
constexpr int64_t kMostFoldedTerms = 1 << 24;

Replacement FoldConstants(const Node& node, Builder& b) {
  if (!node.op->is_pure() || !std::ranges::all_of(node.operands, ir::AsConstant)) return Keep();
  ABSL_ASSIGN_OR_RETURN(const te::Program program, ir::Lower(node));
  if (!te::Symbols(program).empty() || !program.requirements.empty()) return Keep();

  std::vector<Tensor> inputs;
  int64_t input_bytes = 0;
  for (const Value* operand : node.operands)
    input_bytes += inputs.emplace_back(*AsConstant(operand)).bytes();
  if (node.op == &ops::kReshape) {
    std::vector<int64_t> shape;
    for (const ir::Expr& dim : node.result()->type.shape) shape.push_back(*dim.AsInt());
    return With(b.Constant({inputs[0].dtype(), std::move(shape), inputs[0].storage()}));
  }
  for (const te::Tensor& output : program.outputs) {
    const int64_t size = ir::Estimate(ir::Product(output.shape()));
    if (size > kSmall && ByteSize(output.dtype(), size) > input_bytes) return Keep();
  }
  for (const te::Tensor& compute : te::Computes(program.outputs)) {
    if (compute.is_reduction() && ir::Estimate(te::Iterations(compute)) > kMostFoldedTerms)
      return Keep();
  }

  // A node that fails may be on a path that never runs, so the failure waits for the run.
  const absl::StatusOr<std::vector<Tensor>> outputs = te::Evaluate(program, inputs);
  if (!outputs.ok()) return Keep();
  std::vector<Value*> constants;
  for (const Tensor& output : *outputs) constants.push_back(b.Constant(output));
  return constants;
}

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
  return With(b.Emit(ops::kSizes, {}, {{"values", *elements}, {"shape", shape}}));
}

// Asks the tensor expression, so that this holds for any op: a full slice, a product with 1, ...
Replacement RemoveIdentity(const Node& node) {
  if (!node.op->is_pure() || node.results.size() != 1) return Keep();
  const auto same_type = [&](const Value* v) { return v->type == node.result()->type; };
  if (std::ranges::none_of(node.operands, same_type)) return Keep();
  ABSL_ASSIGN_OR_RETURN(const te::Program program, ir::Lower(node));
  if (!program.requirements.empty()) return Keep();
  const te::Tensor output = te::Inline(program.outputs[0]);
  for (size_t i = 0; i < node.operands.size(); ++i) {
    if (!same_type(node.operands[i])) continue;
    const ir::Expr same_element = program.inputs[i](ir::Vars(output.axes()));
    if (output.body() == ir::Simplifier(output.axes()).Simplify(same_element))
      return With(node.operands[i]);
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
  return With(b.Emit(ops::kMul,
                     {b.Emit(ops::kMatmul, operands), b.Scalar(node.result()->type.dtype, scale)}));
}

bool HaveSameAttrs(const Node& a, const Node& b) {
  if (a.op != &ops::kCompute) return a.attrs == b.attrs;
  const auto text = [](const Node& n) { return te::ToString(*n.attrs.Get<ir::TeProgram>("te")); };
  return a.result()->type == b.result()->type && text(a) == text(b);
}

// Merges equal nodes within each block. Returns whether there were any.
absl::StatusOr<bool> MergeRepeats(ir::Module& module) {
  using Key = std::tuple<const ir::Block*, const ir::OpDef*, std::vector<Value*>, std::string_view>;
  absl::flat_hash_map<Key, std::vector<Node*>> seen;
  return ir::RewriteNodes(module, [&](Node& node, Builder& b) -> Replacement {
    const Tensor* constant = node.op == &ops::kConstant ? AsConstant(node.result()) : nullptr;
    if (constant ? constant->size() > kSmall : !node.op->is_pure() || node.results.empty())
      return Keep();
    std::string_view bytes;
    if (constant)
      bytes = {reinterpret_cast<const char*>(constant->data()),
               static_cast<size_t>(constant->bytes())};
    std::vector<Node*>& candidates = seen[{&b.block(), node.op, node.operands, bytes}];
    for (Node* earlier : candidates) {
      if (!HaveSameAttrs(*earlier, node) || earlier->result()->device != node.result()->device)
        continue;
      if (!constant)
        earlier->sources.insert(earlier->sources.end(), node.sources.begin(), node.sources.end());
      return earlier->Results();
    }
    candidates.push_back(&node);
    return Keep();
  });
}

absl::StatusOr<bool> ApplyLocalRules(ir::Module& module) {
  ir::SymbolicEvaluator evaluator;
  const absl::flat_hash_set<const Node*> widenings = FindWidenedFactors(module);
  return ir::RewriteNodes(module, [&](Node& node, Builder& b) {
    Replacement result = widenings.contains(&node) ? Keep() : FoldConstants(node, b);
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
  for (bool changed = ir::InlineCalls(module);; changed = true) {
    ABSL_ASSIGN_OR_RETURN(const bool rewrote, ApplyLocalRules(module));
    ABSL_ASSIGN_OR_RETURN(const bool merged, MergeRepeats(module));
    if (!rewrote && !merged) return changed;
  }
}

}  // namespace heddle::passes
