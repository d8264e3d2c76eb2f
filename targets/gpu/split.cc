#include <algorithm>
#include <utility>

#include "targets/gpu/thread_block.h"
#include "targets/schedule/parts.h"

namespace heddle::gpu {
namespace {

// A part must be long enough to pay for the second kernel. If a block has few results, its threads
// share each one's terms.
constexpr int64_t kShortestPart = 256;
constexpr int64_t kShortestSharedPart = 4096;
constexpr int64_t kManyResults = 32;
// Parts of a contraction are whole slices of it.
constexpr int64_t kSlice = 64;

// The most parts up to `wanted` that a contraction's outermost axis divides into.
int64_t EvenParts(const Stage& stage, int64_t wanted) {
  const std::optional<int64_t> extent = stage.reduction->axes[0].extent.AsInt();
  const std::optional<int64_t> depth = ir::Simplify(stage.Depth()).AsInt();
  if (!extent || !depth) return 1;
  while (wanted > 1 && (*extent % wanted != 0 || *depth / wanted % kSlice != 0)) --wanted;
  return wanted;
}

}  // namespace

std::optional<std::array<Stage, 2>> SplitReduction(const Stage& stage, const Expr& blocks,
                                                   const Hardware& hardware, PlanBuilder& plan) {
  if (!stage.reduction || stage.reduction->sources.size() > 1 || stage.reduction->axes.empty())
    return std::nullopt;
  const auto is_plain = [](const Axis& axis) {
    return axis.min == 0 && ir::IsSizeExpr(axis.extent);
  };
  const int64_t most_blocks = std::max<int64_t>(ir::EstimateRange(blocks).most, 1);
  if (most_blocks > hardware.processors / 2 ||
      !std::ranges::all_of(stage.reduction->axes, is_plain))
    return std::nullopt;
  const int64_t shortest = EstimatePoints(stage.axes) >= kManyResults * ir::Estimate(blocks)
                               ? kShortestPart
                               : kShortestSharedPart;
  int64_t parts =
      std::min(2 * hardware.processors / most_blocks, ir::Estimate(stage.Depth()) / shortest);
  if (stage.AsContraction()) parts = EvenParts(stage, parts);
  if (parts < 2) return std::nullopt;

  const Axis part = ir::MakeAxis("part", parts);
  auto [first, second] = SplitIntoParts(stage, part, plan);
  Axis& outer = first.reduction->axes[0];
  const Expr whole = std::exchange(outer.extent, ir::Simplify(CeilDiv(outer.extent, parts)));
  if (ir::Simplify(outer.extent * parts) != whole)
    first.reduction->condition =
        If(Lt(outer.var, whole), first.reduction->condition, ir::Bool(false));
  const ExprMap within = {{outer.var, part.var * outer.extent + outer.var}};
  first.Substitute(within);
  return std::array{std::move(first), std::move(second)};
}

}  // namespace heddle::gpu
