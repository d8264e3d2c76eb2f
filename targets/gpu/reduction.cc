#include <algorithm>
#include <array>
#include <bit>

#include "absl/strings/str_cat.h"
#include "targets/gpu/thread_block.h"
#include "targets/schedule/tile.h"

namespace heddle::gpu {
namespace {

// Below this length, combining the threads' parts costs more than it saves.
constexpr int64_t kShortestShared = 32;
// With this many results, a thread for each fills a device.
constexpr int64_t kPlentyOfResults = 32 << 10;
// How many neighbouring threads should read neighbouring elements.
constexpr int kCoalesced = 32;

// The threads that compute one result: `size` of them, `stride` apart.
struct Group {
  int size = 1;
  int stride = 1;
};

Group ChooseGroup(const Stage& stage, const ThreadBlock& block) {
  const int64_t depth = EstimatePoints(stage.reduction->axes);
  const int64_t results = EstimatePoints(stage.axes);
  if (depth < kShortestShared) return {};
  // Neighbouring threads go along whichever axis the loads are contiguous in.
  const auto reads_along = [&](const Axis& axis) {
    return std::ranges::any_of(LoadsOf(stage.HotExpressions()), [&](const Expr& load) {
      return ir::Stride(IndexOf(load), axis.var) == 1;
    });
  };
  if (results >= kCoalesced && reads_along(stage.axes.back())) {
    const bool busy = results >= (block.in_cluster() ? kThreads : kPlentyOfResults);
    return busy ? Group{} : Group{kThreads / kCoalesced, kCoalesced};
  }
  const int64_t wanted = block.in_cluster() ? kThreads / results : depth / 4;
  return {static_cast<int>(std::bit_floor<uint64_t>(std::clamp<int64_t>(wanted, 8, kThreads)))};
}

// Leaves every thread of a group with the combination of all their states.
loop::Stmts CombineGroup(const te::Combiner& combiner, const std::vector<Expr>& state, Group group,
                         ThreadBlock& block) {
  const Expr& thread = block.thread().var;
  loop::Stmts steps;
  for (int distance = group.stride; distance < group.size * group.stride; distance *= 2) {
    const bool within_warp = distance < block.hardware().warp_width;
    std::vector<Expr> theirs;
    for (const Expr& mine : state) {
      if (within_warp) {
        steps.emplace_back(
            loop::Shuffle{theirs.emplace_back(ir::Var("theirs", mine.dtype())), mine, distance});
      } else {
        const Expr parts =
            block.Shared(absl::StrCat("parts", theirs.size()), mine.dtype(), kThreads);
        steps.emplace_back(loop::Store{parts, thread, mine});
        theirs.push_back(loop::Load(parts, Make(ExprKind::kXor, {thread, distance})));
      }
    }
    if (!within_warp) steps.emplace_back(loop::Barrier{});
    steps.emplace_back(loop::Assign{state, combiner.Apply(state, theirs)});
    if (!within_warp) steps.emplace_back(loop::Barrier{});
  }
  return steps;
}

}  // namespace

std::optional<Nest> ScheduleGroupReduction(const Stage& stage, ThreadBlock& block) {
  if (!stage.reduction || !te::BoundsOfBox(stage.reduction->axes, stage.axes)) return std::nullopt;
  const Group group = ChooseGroup(stage, block);
  if (group.size == 1) return std::nullopt;

  const Expr results = ir::Simplify(ir::Product(ir::Extents(stage.axes)));
  const int per_block = kThreads / group.size;
  const Axis task = BlocksOf(results, per_block);
  const Axis step = BlocksOf(stage.Depth(), group.size);
  ir::Simplifier ranges(std::array{task, step, block.thread()});
  const Expr& thread = block.thread().var;
  const Expr member = FloorMod(FloorDiv(thread, group.stride), group.size);
  const Expr result = task.var * per_block + (group.stride == 1 ? FloorDiv(thread, group.size)
                                                                : FloorMod(thread, group.stride));
  const Expr exists = ranges.Simplify(Lt(result, results));
  const Expr position = ranges.Simplify(step.var * group.size + member);

  const te::Reduction& reduction = *stage.reduction;
  Tile tile(stage, {{}}, {}, ir::Simplifier(stage.axes));
  loop::Stmts update = Decompose(position, reduction.axes);
  update.emplace_back(tile.Update(reduction, {}));

  loop::Stmts body = Decompose(ranges.Simplify(result), stage.axes);
  body.emplace_back(tile.StartLanes());
  loop::Append(
      body, loop::Branch(
                exists, Loops({&step, 1},
                              loop::Branch(ranges.Simplify(Lt(position, stage.Depth())), update))));
  loop::Append(body, CombineGroup(reduction.combiner, tile.Accumulators(0, 0), group, block));
  loop::Append(body, loop::Branch(And(exists, ranges.Simplify(Eq(member, 0))), tile.FinishLanes()));
  return Nest{{task}, std::move(body)};
}

}  // namespace heddle::gpu
