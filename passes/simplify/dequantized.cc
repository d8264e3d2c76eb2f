#include "passes/simplify/dequantized.h"

#include <algorithm>
#include <ranges>
#include <vector>

#include "ir/ops.h"

namespace heddle::passes {
namespace {

namespace ops = ir::ops;
using ir::Node;
using ir::Value;

// Whether each element of `value` is one that `dtype` has.
bool HoldsCodes(const Value* value, DType dtype) {
  if (const Value* codes = WidenedCodes(value)) return codes->type.dtype == dtype;
  const Tensor* constant = AsConstant(value);
  if (!constant) return false;
  return std::ranges::all_of(std::views::iota(int64_t{0}, constant->size()), [&](int64_t i) {
    const double element = constant->FloatAt(i);
    return static_cast<double>(*ir::Constant(dtype, element).AsInt()) == element;
  });
}

std::optional<Dequantized> MatchUnscaled(Value* value) {
  const Node* sub = ir::DefinedBy(value, ops::kSub);
  Value* codes = WidenedCodes(sub ? sub->operands[0] : value);
  if (!codes || codes->type.shape != value->type.shape) return std::nullopt;
  if (sub && !HoldsCodes(sub->operands[1], codes->type.dtype)) return std::nullopt;
  return Dequantized{.codes = codes, .zero = sub ? sub->operands[1] : nullptr};
}

bool AreEqual(const Value* a, const Value* b) {
  return a == b || (a && b && AsConstant(a) && AsConstant(b) && *AsConstant(a) == *AsConstant(b));
}

}  // namespace

bool IsCodeType(DType dtype) { return IsInteger(dtype) && BitWidth(dtype) <= 8; }

Value* WidenedCodes(const Value* value) {
  const Node* cast = ir::DefinedBy(value, ops::kCast);
  const bool widens = cast && IsCodeType(cast->operands[0]->type.dtype) &&
                      BitWidth(value->type.dtype) > BitWidth(cast->operands[0]->type.dtype);
  return widens ? cast->operands[0] : nullptr;
}

std::optional<Dequantized> Dequantized::Match(Value* value) {
  if (value->type.dtype != DType::kF32) return std::nullopt;
  const Node* mul = ir::DefinedBy(value, ops::kMul);
  if (!mul) return MatchUnscaled(value);
  for (int side = 0; side < 2; ++side) {
    std::optional<Dequantized> match = MatchUnscaled(mul->operands[side]);
    if (!match || mul->operands[side]->type != value->type) continue;
    match->scale = mul->operands[1 - side];
    return match;
  }
  return std::nullopt;
}

bool Dequantized::HasParametersOf(const Dequantized& other) const {
  return codes->type.dtype == other.codes->type.dtype && AreEqual(zero, other.zero) &&
         AreEqual(scale, other.scale);
}

ir::Result Dequantized::Centered(DType dtype, ir::Builder& b) const {
  const auto widen = [&](Value* value) -> ir::Result {
    if (value->type.dtype == dtype) return value;
    Value* narrow = WidenedCodes(value);
    return b.Emit(ops::kCast, {narrow ? narrow : value}, {{"to", dtype}});
  };
  const ir::Result wide = b.Emit(ops::kCast, {codes}, {{"to", dtype}});
  return zero ? b.Emit(ops::kSub, {wide, widen(zero)}) : wide;
}

ir::Result Dequantized::Emit(ir::Builder& b) const {
  const ir::Result centered = Centered(DType::kF32, b);
  return scale ? b.Emit(ops::kMul, {centered, scale}) : centered;
}

absl::flat_hash_set<const Node*> FindWidenedFactors(const ir::Module& module) {
  std::vector<const Node*> nodes;
  for (const ir::Function& function : module.functions)
    ir::Walk(function.body, [&](const Node& node) { nodes.push_back(&node); });

  absl::flat_hash_set<const Value*> factors;
  absl::flat_hash_set<const Node*> widenings;
  for (const Node* node : std::views::reverse(nodes)) {
    const ir::FusionKind kind = node->op->fusion;
    if (kind == ir::FusionKind::kContraction) {
      factors.insert(node->operands.begin(), node->operands.end());
    } else if (kind <= ir::FusionKind::kElementwise && factors.contains(node->result())) {
      if (WidenedCodes(node->result()) && node->result()->type.size() != 1) widenings.insert(node);
      for (const Value* operand : node->operands) {
        if (kind == ir::FusionKind::kView || operand->type.shape == node->result()->type.shape)
          factors.insert(operand);
      }
    }
  }
  return widenings;
}

}  // namespace heddle::passes
