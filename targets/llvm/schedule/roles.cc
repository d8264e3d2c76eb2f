#include "targets/llvm/schedule/roles.h"

#include <algorithm>
#include <cmath>

namespace heddle::cpu {
namespace {

const loop::MatrixUnit* UnitOf(const te::Contraction& c, const Machine& machine) {
  const Axis& inner = c.summed.back();
  const Expr a = te::Uncast(c.a);
  if (!a.is(ExprKind::kLoad) || ir::Stride(IndexOf(a), inner.var) != 1) return nullptr;
  const auto suits = [&](const loop::MatrixUnit* unit) {
    return unit->a.dtype == a.dtype() && unit->b.dtype == te::Uncast(c.b).dtype() &&
           unit->sums.dtype == c.a.dtype() && EstimatePoints(c.rows) >= unit->m &&
           ir::CanProve(Eq(FloorMod(inner.extent, unit->k), 0));
  };
  const auto unit = std::ranges::find_if(machine.units, suits);
  return unit == machine.units.end() ? nullptr : *unit;
}

Roles AssignRoles(const Stage& stage, const te::Contraction& c, const Axis& column,
                  const Workspace& workspace) {
  Roles roles = {.a = c.a, .b = c.b, .column = column, .unit = UnitOf(c, workspace.machine())};
  std::vector<Axis> all = c.summed;
  for (const Axis& axis : stage.axes) {
    all.push_back(axis);
    if (axis.var == column.var) continue;
    const bool is_row = !Contains(c.b, axis.var);
    (is_row ? roles.rows : roles.batch).push_back(axis);
    roles.groups = is_row ? 0 : roles.groups + 1;
  }
  roles.constant = column.extent.AsInt() && !Contains(c.b, ExprKind::kFail) &&
                   std::ranges::all_of(LoadsOf({&c.b, 1}), [&](const Expr& load) {
                     return workspace.CanPack(load, all);
                   });
  return roles;
}

double Size(std::span<const Axis> axes) { return static_cast<double>(EstimatePoints(axes)); }

// The time per useful vector multiply-add, where 1 is the machine's peak.
double Cost(const Stage& stage, const Roles& roles, int lanes) {
  const auto per_vector = [&](const Expr& index) {
    return ir::Stride(index, roles.column.var) == 1 ? 2 : 3 * lanes;
  };
  double cost = 1 / (roles.unit ? roles.unit->rate : 1) +
                per_vector(stage.index) / Size(stage.reduction->axes);
  if (!roles.constant) {
    for (const Expr& load : LoadsOf({&roles.b, 1}))
      cost += per_vector(IndexOf(load)) / Size(roles.rows);
  }
  const double columns = Size({&roles.column, 1});
  return cost * std::ceil(columns / lanes) * lanes / columns;
}

}  // namespace

std::vector<Axis> Roles::Tasks(const Axis& down, const Axis& across) const {
  std::vector<Axis> tasks = batch;
  tasks.insert(tasks.end() - static_cast<ptrdiff_t>(groups), down);
  tasks.push_back(across);
  return tasks;
}

std::optional<Roles> ChooseRoles(const Stage& stage, const Workspace& workspace) {
  const std::optional<te::Contraction> found = stage.AsContraction();
  if (!found) return std::nullopt;
  const int lanes = workspace.machine().Lanes(stage.reduced.dtype());
  std::optional<Roles> best;
  for (const te::Contraction& c : {*found, found->Transposed()}) {
    for (const Axis& column : c.columns) {
      const Roles roles = AssignRoles(stage, c, column, workspace);
      // Packing on every run pays only if several rows use the panel.
      if (!roles.constant && Size(roles.rows) < 3) continue;
      if (!best || Cost(stage, roles, lanes) < Cost(stage, *best, lanes)) best = roles;
    }
  }
  // Gathering the panel and scattering the tile can make this slower than scalar code.
  if (best && Cost(stage, *best, lanes) > lanes) return std::nullopt;
  return best;
}

}  // namespace heddle::cpu
