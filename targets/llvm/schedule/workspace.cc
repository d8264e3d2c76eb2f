#include "targets/llvm/schedule/workspace.h"

#include <algorithm>
#include <utility>

namespace heddle::cpu {

Workspace::Workspace(const KernelRequest& request, const Machine& machine, PlanBuilder& plan)
    : machine_(machine), plan_(plan) {
  for (size_t i = 0; i < request.facts.size(); ++i) {
    if (request.constant[i]) facts_[plan.BufferOf(request.program.inputs[i])] = request.facts[i];
  }
}

Facts Workspace::FactsOf(const Expr& buffer) const {
  const auto found = facts_.find(buffer);
  return found == facts_.end() ? Facts() : found->second;
}

bool Workspace::IsFinite(const Expr& e) const {
  if (!IsFloat(e.dtype())) return true;
  if (e.is(ExprKind::kCast) && BitWidth(e.operand(0).dtype()) < BitWidth(e.dtype()))
    return IsFinite(e.operand(0));
  return e.is(ExprKind::kLoad) && FactsOf(BufferOf(e)).finite;
}

bool Workspace::CanPack(const Expr& load, std::span<const Axis> axes) const {
  const std::optional<PlanBuilder::Constant> constant = plan_.ConstantIn(BufferOf(load));
  if (!constant || IndexOf(load).node().touches_data) return false;
  double points = 1;
  for (const Expr& e : ir::PostOrder(IndexOf(load))) {
    if (!e.is(ExprKind::kVar) && !e.is(ExprKind::kSymbol)) continue;
    const auto axis = std::ranges::find(axes, e, &Axis::var);
    if (axis == axes.end() || !axis->extent.AsInt()) return false;
    points *= static_cast<double>(*axis->extent.AsInt());
  }
  // A window that slides over a constant would store each element many times. Padding is less.
  constexpr double kMostGrowth = 2;
  return points <= kMostGrowth * static_cast<double>(constant->size);
}

Expr Workspace::Pack(const Expr& value, std::span<const Axis> axes) {
  const std::vector<Expr> loads = LoadsOf({&value, 1});
  const auto [input, size] = plan_.ConstantIn(BufferOf(loads[0])).value();
  const std::vector<Axis> order = AxesIn(value, axes);

  const te::Tensor flat = te::Placeholder("flat", loads[0].dtype(), {size});
  ExprMap reads;
  for (const Expr& load : loads) {
    reads[load] =
        If(InRange(IndexOf(load), size), flat({IndexOf(load)}), ir::Constant(load.dtype(), 0));
  }
  const Expr buffer =
      plan_.AddPacked({input, {{flat}, te::Compute("packed", order, {Substitute(value, reads)})}});
  facts_[buffer] = {.finite = IsFinite(value)};
  return loop::Load(buffer, ir::FlattenIndex(ir::Vars(order), ir::Extents(order)));
}

}  // namespace heddle::cpu
