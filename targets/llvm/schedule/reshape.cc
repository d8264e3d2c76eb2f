#include "targets/llvm/schedule/reshape.h"

#include <algorithm>

#include "targets/schedule/vectorize.h"

namespace heddle::cpu {

te::Tensor OverTiles(const te::Tensor& output, PlanBuilder& plan) {
  std::vector<Expr> reads = Collect(output.body(), ExprKind::kRead);
  std::erase_if(reads, [](const Expr& read) { return !te::Tensor::ReadBy(read).is_reduction(); });
  if (output.is_reduction() || reads.size() != 1) return output;

  std::vector<Axis> axes;
  std::vector<Expr> position;
  ExprMap split;
  for (const Axis& axis : output.axes()) {
    const auto is_tile = [&](const Expr& index) {
      return index.is(ExprKind::kFloorDiv) && index.operand(0) == axis.var &&
             index.operand(1).AsInt();
    };
    const auto tile = std::ranges::find_if(reads[0].operands(), is_tile);
    if (tile == reads[0].operands().end()) {
      position.push_back(axes.emplace_back(axis).var);
      continue;
    }
    const Expr& side = tile->operand(1);
    const Axis outer = ir::MakeAxis(axis.var.text(), ir::Simplify(CeilDiv(axis.extent, side)));
    const Axis inner = ir::MakeAxis(axis.var.text(), side);
    axes.insert(axes.end(), {outer, inner});
    position.push_back(split[axis.var] = outer.var * side + inner.var);
  }
  // The reduction is computed at every point, also past the output's end, so it must have them all.
  ir::Simplifier ranges(axes);
  const Expr read = ranges.Simplify(Substitute(reads[0], split));
  const ir::Shape& shape = te::Tensor::ReadBy(read).shape();
  for (size_t i = 0; i < shape.size(); ++i) {
    if (!ranges.CanProve(InRange(read.operand(static_cast<int>(i)), shape[i]))) return output;
  }
  if (split.empty()) return output;
  const te::Tensor tiled = te::Compute(output.label(), axes, {Substitute(output.body(), split)})[0];
  plan.StoreWithin(tiled, output, std::move(position));
  return tiled;
}

void MergeNarrowGroups(Stage& stage, const Machine& machine) {
  const std::optional<te::Contraction> c = stage.AsContraction();
  if (stage.axes.size() < 2 || !c) return;
  const std::vector<Axis> last(stage.axes.end() - 2, stage.axes.end());
  const Axis& group = last[0];
  const Axis& filter = last[1];
  const int lanes = machine.Lanes(stage.reduced.dtype());
  const int64_t filters = filter.extent.AsInt().value_or(0);
  const auto varies = [&](const Expr& operand) { return Contains(operand, group.var); };
  const auto is_shared = [&](const Expr& operand) { return !Contains(operand, filter.var); };
  const std::vector<Expr> operands = {c->a, c->b};
  // A dot product gains more than half a vector loses.
  if (2 * filters >= lanes &&
      machine.Multiplies(te::Uncast(c->a).dtype(), te::Uncast(c->b).dtype()))
    return;
  if (filters < std::max(lanes / kMostBlendedLoads, 1) || lanes % filters != 0 ||
      ir::Stride(stage.index, filter.var) != 1 || ir::Stride(stage.index, group.var) != filters ||
      !std::ranges::all_of(operands, varies) || std::ranges::none_of(operands, is_shared)) {
    return;
  }
  ExprMap renamed;
  stage.axes.pop_back();
  stage.axes.back() = Flatten("filter", last, renamed);
  stage.Substitute(renamed);
}

}  // namespace heddle::cpu
