#include "targets/gpu/narrow_operands.h"

#include <algorithm>
#include <utility>

namespace heddle::gpu {
namespace {

bool IsByte(DType dtype) { return dtype == DType::kI8 || dtype == DType::kU8; }

// Returns the stored value and the zero. Bytes are brought into the range of the other type only if
// `may_shift`.
std::optional<std::pair<Expr, Expr>> Narrow(const Expr& e, DType dtype, const Axis& depth,
                                            bool may_shift) {
  const te::Operand operand = te::Operand::Of(e);
  const Expr none = ir::Constant(e.dtype(), 0);
  if (e.dtype() == dtype) return {{e, none}};
  if (const Expr narrow = operand.Narrowed(dtype)) return {{narrow, none}};
  if (!IsByte(dtype)) return std::nullopt;

  const bool is_centred = operand.value.is(ExprKind::kSub);
  const Expr byte = te::Uncast(is_centred ? operand.value.operand(0) : operand.value);
  const Expr zero = is_centred ? operand.value.operand(1) : none;
  if (!IsByte(byte.dtype()) || (byte.dtype() != dtype && !may_shift) || Contains(zero, depth.var))
    return std::nullopt;
  // Padding is stored as the zero, which must then be a byte, and safe to read anywhere.
  if (operand.inside != ir::Bool(true)) {
    const bool fits = te::Uncast(zero).dtype() == byte.dtype() ||
                      Cast(e.dtype(), Cast(byte.dtype(), zero)) == zero;
    const auto is_scalar = [](const Expr& load) { return IndexOf(load).AsInt().has_value(); };
    if (!fits || !std::ranges::all_of(LoadsOf({&zero, 1}), is_scalar)) return std::nullopt;
  }
  const Expr stored = If(operand.inside, byte, Cast(byte.dtype(), zero));
  if (byte.dtype() == dtype) return {{stored, zero}};
  const Expr shift = ir::Int(e.dtype(), dtype == DType::kI8 ? -128 : 128);
  return {{Cast(dtype, Cast(e.dtype(), stored) + shift), zero + shift}};
}

}  // namespace

std::optional<NarrowOperands> NarrowOperands::Of(const std::array<Expr, 2>& operands,
                                                 const Axis& depth, const ThreadBlock& block) {
  std::vector<const loop::MatrixUnit*> units = UnitsOf(block.hardware());
  std::erase_if(units, [&](const loop::MatrixUnit* unit) {
    return unit->sums.dtype != operands[0].dtype() || (unit->reads_shared && block.in_cluster());
  });
  for (const bool may_shift : {false, true}) {
    for (const loop::MatrixUnit* unit : units) {
      const auto a = Narrow(operands[0], unit->a.dtype, depth, may_shift);
      const auto b = Narrow(operands[1], unit->b.dtype, depth, may_shift);
      if (!a || !b) continue;
      NarrowOperands narrow = {{a->first, b->first}, {a->second, b->second}, units};
      std::erase_if(narrow.units, [&](const loop::MatrixUnit* other) {
        return other->a.dtype != unit->a.dtype || other->b.dtype != unit->b.dtype;
      });
      return narrow;
    }
  }
  return std::nullopt;
}

}  // namespace heddle::gpu
