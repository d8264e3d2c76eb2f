#include "passes/simplify/requantize.h"

#include <cmath>
#include <optional>
#include <vector>

#include "absl/status/status_macros.h"
#include "ir/ops.h"
#include "passes/simplify/dequantized.h"

namespace heddle::passes {
namespace {

namespace ops = ir::ops;
using ir::Builder;
using ir::Keep;
using ir::Node;
using ir::Value;

std::optional<double> AsScalar(const Value* value) {
  const Tensor* constant = AsConstant(value);
  if (!constant || !constant->shape().empty()) return std::nullopt;
  return constant->FloatAt(0);
}

// Whether `value` is a constant by which any code can be multiplied, and then divided again.
bool IsOrdinaryScale(const Value* value) {
  const Tensor* scales = AsConstant(value);
  for (int64_t i = 0; scales && i < scales->size(); ++i) {
    if (!(scales->FloatAt(i) > 0x1p-100 && scales->FloatAt(i) < 0x1p100)) return false;
  }
  return scales != nullptr;
}

bool IsWhole(Value* value) {
  const Node* cast = ir::DefinedBy(value, ops::kCast);
  const std::optional<Dequantized> codes = Dequantized::Match(value);
  return (cast && IsInteger(cast->operands[0]->type.dtype)) || (codes && !codes->scale);
}

bool HasOneScale(Value* value) {
  const std::optional<Dequantized> x = Dequantized::Match(value);
  return x && x->scale && AsScalar(x->scale) && IsOrdinaryScale(x->scale);
}

Value* DivideConstant(const Tensor& constant, double divisor, Builder& b) {
  std::vector<double> quotients;
  for (int64_t i = 0; i < constant.size(); ++i) {
    const double element = constant.FloatAt(i);
    quotients.push_back(RoundTo(DType::kF32, element / divisor));
    if (std::isfinite(element) && !std::isfinite(quotients.back())) return nullptr;
  }
  return b.Constant(Tensor::FromFloats(DType::kF32, constant.shape(), quotients));
}

// Divides `x` by a positive number by changing only its constants. Null if that cannot be done.
ir::Result Divide(Value* x, double divisor, Builder& b, int steps_left = 6) {
  if (const Tensor* constant = AsConstant(x)) return DivideConstant(*constant, divisor, b);
  const Node* node = x->node;
  if (!node || steps_left == 0) return nullptr;
  if (node->op == &ops::kAdd || node->op == &ops::kMin || node->op == &ops::kMax ||
      node->op == &ops::kConcat) {
    std::vector<ir::Result> quotients;
    for (Value* operand : node->operands) {
      ABSL_ASSIGN_OR_RETURN(Value * quotient, Divide(operand, divisor, b, steps_left - 1));
      if (!quotient) return nullptr;
      quotients.emplace_back(quotient);
    }
    return b.Emit(*node->op, quotients, node->attrs);
  }
  if (node->op != &ops::kMul && node->op != &ops::kDiv) return nullptr;
  Value* left = node->operands[0];
  Value* right = node->operands[1];

  if (node->op == &ops::kMul && IsWhole(left) && AsConstant(right)) {
    Value* factor = DivideConstant(*AsConstant(right), divisor, b);
    return factor ? b.Emit(ops::kMul, {left, factor}) : nullptr;
  }
  if (node->op == &ops::kMul && HasOneScale(left) && HasOneScale(right)) {
    // The product of two codes is exact.
    const Dequantized p = Dequantized::Match(left).value();
    const Dequantized q = Dequantized::Match(right).value();
    Value* factor = DivideConstant(*AsConstant(p.scale), divisor / AsScalar(q.scale).value(), b);
    if (!factor) return nullptr;
    return b.Emit(
        ops::kMul,
        {b.Emit(ops::kMul, {p.Centered(DType::kF32, b), q.Centered(DType::kF32, b)}), factor});
  }
  const std::optional<double> by = AsScalar(right);
  if (!by || !IsOrdinaryScale(right)) return nullptr;
  return Divide(left, node->op == &ops::kMul ? divisor / *by : divisor * *by, b, steps_left - 1);
}

}  // namespace

ir::Replacement Requantize(const Node& node, Builder& b) {
  if (node.op != &ops::kCast || !IsCodeType(node.result()->type.dtype) ||
      node.operands[0]->type.dtype != DType::kF32) {
    return Keep();
  }
  const Node* add = ir::DefinedBy(node.operands[0], ops::kAdd);
  const Node* round = ir::DefinedBy(add ? add->operands[0] : node.operands[0], ops::kRound);
  if (!round) return Keep();
  // Adding 0 changes only the sign of a zero, which the cast drops.
  Value* zero = add && AsScalar(add->operands[1]) != 0.0 ? add->operands[1] : nullptr;

  Value* rounded = round->result();
  if (const Node* div = ir::DefinedBy(round->operands[0], ops::kDiv);
      div && IsOrdinaryScale(div->operands[1])) {
    Value* scale = div->operands[1];
    const std::optional<Dequantized> x = Dequantized::Match(div->operands[0]);
    if (x && x->HasParametersOf({node.result(), zero, scale})) return ir::ReplaceWith(x->codes);
    if (const std::optional<double> divisor = AsScalar(scale)) {
      ABSL_ASSIGN_OR_RETURN(Value * quotient, Divide(div->operands[0], *divisor, b));
      if (quotient) {
        ABSL_ASSIGN_OR_RETURN(rounded, b.Emit(ops::kRound, {quotient}));
      }
    }
  }
  if (rounded == round->result() && (zero || !add)) return Keep();
  return ir::ReplaceWith(
      b.Emit(ops::kCast, {zero ? b.Emit(ops::kAdd, {rounded, zero}) : rounded}, node.attrs));
}

}  // namespace heddle::passes
