#include "passes/cpu/quantized.h"

#include "ir/analysis/contraction.h"
#include "ir/kernel/stage.h"
#include "ir/transforms/te_rewrite.h"

namespace heddle::cpu {
namespace {

using ir::Axis;
using ir::Expr;
using te::Uncast;

// Folding may have widened a constant zero point, and then only its elements can tell.
bool Fits(const Expr& zero, DType type, std::span<const Axis> axes, const KernelEditor& kernel) {
  const Expr fits = Eq(Cast(DType::kI32, Cast(type, zero)), zero);
  if (Uncast(zero).dtype() == type || fits == ir::Bool(true)) return true;
  const Expr count = te::Sum(Cast(DType::kI64, Not(fits)), schedule::AxesIn(fits, axes));
  const std::optional<Tensor> misfits =
      kernel.Evaluate(te::BuildTensor("misfits", {}, count).value());
  return misfits && misfits->IntAt(0) == 0;
}

}  // namespace

std::optional<Quantized> Quantized::Of(const Expr& e, std::span<const Axis> axes,
                                       const KernelEditor& kernel) {
  const bool is_centred = e.is(ir::ExprKind::kSub);
  const Expr& wide = is_centred ? e.operand(0) : e;
  const Expr zero = is_centred ? e.operand(1) : ir::Constant(e.dtype(), 0);
  const DType type = Uncast(wide).dtype();
  if (e.dtype() != DType::kI32 || (type != DType::kU8 && type != DType::kI8) ||
      !Fits(zero, type, axes, kernel)) {
    return std::nullopt;
  }
  return Quantized{type, wide, zero};
}

Quantized Quantized::As(DType other) const {
  const Expr shift = ir::Int(DType::kI32, *ir::Lowest(other).AsInt() - *ir::Lowest(type).AsInt());
  return {other, wide + shift, zero + shift};
}

Expr Quantized::byte() const {
  return Uncast(wide).dtype() == type ? Uncast(wide) : Cast(type, wide);
}

}  // namespace heddle::cpu
