#include <algorithm>
#include <array>

#include "targets/gpu/thread_block.h"
#include "targets/schedule/tile.h"

namespace heddle::gpu {
namespace {

constexpr int kVectorLanes = 4;

// Vectors mean fewer threads, which pays only if there are plenty.
bool SuitsVectors(const Stage& stage) {
  if (stage.reduction || stage.axes.empty() || EstimatePoints(stage.axes) < kThreads * kVectorLanes)
    return false;
  const Axis& last = stage.axes.back();
  const auto is_dense = [&](const Expr& load) {
    const std::optional<Expr> stride = ir::Stride(IndexOf(load), last.var);
    return stride == 0 || stride == 1;
  };
  return ir::Simplify(FloorMod(last.extent, kVectorLanes)) == 0 &&
         ir::Stride(stage.index, last.var) == 1 &&
         std::ranges::all_of(LoadsOf({&stage.value, 1}), is_dense);
}

}  // namespace

Nest SchedulePointwise(const Stage& stage, ThreadBlock& block) {
  std::vector<Axis> axes = stage.axes;
  Strip strip;
  if (SuitsVectors(stage)) {
    const Axis last = axes.back();
    axes.back() = ir::MakeAxis("vector", ir::Simplify(FloorDiv(last.extent, kVectorLanes)));
    strip = {.axis = last.var, .first = axes.back().var * kVectorLanes, .lanes = kVectorLanes};
  }
  const Expr points = ir::Simplify(ir::Product(ir::Extents(axes)));
  const Axis task = BlocksOf(points, kThreads);
  const Expr point = task.var * kThreads + block.thread().var;

  Tile tile(stage, {{}}, strip, ir::Simplifier(axes));
  loop::Stmts body = Decompose(point, axes);
  if (stage.reduction) {
    body.emplace_back(tile.Start());
    loop::Append(body, Loops(stage.reduction->axes, {tile.Update(*stage.reduction, strip)}));
  }
  loop::Append(body, tile.Finish());
  ir::Simplifier ranges(std::array{task, block.thread()});
  return {{task}, loop::Branch(ranges.Simplify(Lt(point, points)), std::move(body))};
}

}  // namespace heddle::gpu
