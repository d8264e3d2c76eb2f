#include "targets/llvm/schedule/roles.h"

#include <algorithm>
#include <cmath>

namespace heddle::cpu {
namespace {

int GroupOf(const Roles& roles, const Axis& inner, const Machine& machine) {
  if (!roles.a.is(ExprKind::kCast) || !roles.b.is(ExprKind::kCast)) return 1;
  const Expr& a = roles.a.operand(0);
  const DType sum = IsFloat(a.dtype()) ? DType::kF32 : DType::kI32;
  if (!a.is(ExprKind::kLoad) || roles.a.dtype() != sum || ir::Stride(IndexOf(a), inner.var) != 1 ||
      !machine.HasDot(a.dtype(), roles.b.operand(0).dtype())) {
    return 1;
  }
  const int group = 32 / BitWidth(a.dtype());
  return ir::CanProve(Eq(FloorMod(inner.extent, group), 0)) ? group : 1;
}

Roles AssignRoles(const Stage& stage, const Workspace& workspace, int b_side, const Axis& column) {
  const Expr& product = stage.reduction->sources[0];
  Roles roles = {product.operand(1 - b_side), product.operand(b_side), column};
  std::vector<Axis> all = stage.reduction->axes;
  for (const Axis& axis : stage.axes) {
    all.push_back(axis);
    if (axis.var != column.var)
      (Contains(roles.b, axis.var) ? roles.batch : roles.rows).push_back(axis);
  }
  roles.constant = column.extent.AsInt() && !Contains(roles.b, ExprKind::kFail) &&
                   std::ranges::all_of(LoadsOf({&roles.b, 1}), [&](const Expr& load) {
                     return workspace.CanPack(load, all);
                   });
  roles.group = GroupOf(roles, stage.reduction->axes.back(), workspace.machine());
  return roles;
}

double Size(std::span<const Axis> axes) { return static_cast<double>(EstimatePoints(axes)); }

// The time per useful vector multiply-add, where 1 is the machine's peak.
double Cost(const Stage& stage, const Roles& roles, int lanes) {
  const auto per_vector = [&](const Expr& index) {
    return ir::Stride(index, roles.column.var) == 1 ? 2 : 3 * lanes;
  };
  double cost = 1.0 / roles.group + per_vector(stage.index) / Size(stage.reduction->axes);
  if (!roles.constant) {
    for (const Expr& load : LoadsOf({&roles.b, 1}))
      cost += per_vector(IndexOf(load)) / Size(roles.rows);
  }
  const double columns = Size({&roles.column, 1});
  return cost * std::ceil(columns / lanes) * lanes / columns;
}

}  // namespace

std::optional<Roles> ChooseRoles(const Stage& stage, const Workspace& workspace) {
  if (!SumsProducts(stage)) return std::nullopt;
  const int lanes = workspace.machine().Lanes(stage.reduced.dtype());
  std::optional<Roles> best;
  for (const int b_side : {1, 0}) {
    for (const Axis& column : stage.axes) {
      const Roles roles = AssignRoles(stage, workspace, b_side, column);
      // Packing on every run pays only if several rows use the panel.
      if (Contains(roles.a, column.var) || !Contains(roles.b, column.var) ||
          (!roles.constant && Size(roles.rows) < 3)) {
        continue;
      }
      if (!best || Cost(stage, roles, lanes) < Cost(stage, *best, lanes)) best = roles;
    }
  }
  // Gathering the panel and scattering the tile can make this slower than scalar code.
  if (best && Cost(stage, *best, lanes) > lanes) return std::nullopt;
  return best;
}

}  // namespace heddle::cpu
