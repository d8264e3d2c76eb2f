#include "targets/llvm/schedule/one_query.h"

#include <algorithm>
#include <bit>
#include <utility>
#include <vector>

#include "base/tensor.h"
#include "targets/llvm/schedule/vector_loops.h"
#include "targets/schedule/parts.h"
#include "targets/schedule/tile.h"

namespace heddle::cpu {
namespace {

constexpr int kMostRows = 8;
constexpr int64_t kLongestRun = 512;
constexpr int64_t kRunsPerTask = 64;
// How far ahead to fetch, in steps of the outer loop. A step takes a few nanoseconds.
constexpr int64_t kStepsAhead = 32;
constexpr int64_t kKeysAtOnce = 8;

class SinglePass {
 public:
  // `stream` is a load whose runs lie along `run`.
  SinglePass(Stage stage, Expr stream, Axis run, const Machine& machine)
      : stage_(std::move(stage)),
        stream_(std::move(stream)),
        run_(std::move(run)),
        length_(*run_.extent.AsInt()),
        lanes_(machine.Lanes(stage_.reduced.dtype())),
        registers_(machine.registers) {
    const auto shares = std::ranges::find_if(stage_.axes, [&](const Axis& axis) {
      return !Contains(stream_, axis.var) && Contains(stage_.reduction->sources[0], axis.var) &&
             axis.extent.AsInt().value_or(INT64_MAX) <= kMostRows;
    });
    if (shares == stage_.axes.end()) return;
    rows_.resize(*shares->extent.AsInt());
    for (int i = 0; ExprMap& row : rows_) row[shares->var] = i++;
    stage_.axes.erase(shares);
  }

  // The sum is along a run. Tasks take consecutive runs, in the order in which they are stored.
  Nest Scores() && {
    std::ranges::stable_sort(stage_.axes, std::greater{}, [&](const Axis& axis) {
      const std::optional<Expr> stride = ir::Stride(IndexOf(stream_), axis.var);
      return stride && *stride != 0 ? ir::Estimate(*stride) : INT64_MAX;
    });
    const Expr& product = stage_.reduction->sources[0];
    const Expr query = product.operand(Contains(product.operand(0), stream_) ? 1 : 0);
    Nest nest;
    while (!stage_.axes.empty() && Contains(query, stage_.axes.front().var)) {
      nest.tasks.push_back(stage_.axes.front());
      stage_.axes.erase(stage_.axes.begin());
    }
    if (!stage_.axes.empty()) {
      const Axis keys = stage_.axes.front();
      const Axis& blocks = nest.tasks.emplace_back(BlocksOf(keys.extent, kRunsPerTask));
      stream_ = Substitute(stream_, {{keys.var, blocks.var * kRunsPerTask + keys.var}});
      Restrict(stage_, 0, blocks, kRunsPerTask);
    }
    Tile tile(stage_, rows_, {run_.var, 0, 1, lanes_}, ir::Simplifier(nest.tasks));
    loop::Stmts block = Prefetch(0, length_, kStepsAhead * length_);
    block.emplace_back(tile.StartLanes());
    for (int64_t first = 0; first < length_; first += lanes_) {
      block.emplace_back(
          tile.Update(*stage_.reduction, {run_.var, first, 1, lanes_, length_ - first}));
    }
    loop::Append(block, tile.FinishLanes());
    nest.body = Loops(stage_.axes, std::move(block));
    return nest;
  }

  // The sum is across runs, of the keys in one of `blocks`. Registers hold part of a run's sums for
  // a few keys, and the stage's buffer holds the rest, so the runs are read nearly in order.
  Nest Values(const Axis& blocks) && {
    const int64_t most = static_cast<int64_t>(
        std::bit_floor(std::clamp<size_t>((registers_ - 1) / (rows_.size() + 1), 1, 4)));
    const int vectors = static_cast<int>(EvenBlockSize(CeilDiv(length_, lanes_), most));
    const int64_t width = int64_t{vectors} * lanes_;
    te::Reduction& reduction = *stage_.reduction;
    Axis& key = reduction.axes[0];
    const Expr step = ir::Stride(IndexOf(stream_), key.var).value_or(0);
    const Expr keys = Min(key.extent - blocks.var * kRunsPerTask, kRunsPerTask);
    const Axis few = BlocksOf(keys, kKeysAtOnce);

    Nest nest;
    std::vector<Axis> loops = {few};
    for (const Axis& axis : stage_.axes) {
      if (axis.var == run_.var) continue;
      const Expr stride = ir::Stride(IndexOf(stream_), axis.var).value_or(0);
      const bool is_within = stride != 0 && ir::Estimate(stride) < ir::Estimate(step);
      (is_within ? loops : nest.tasks).push_back(axis);
    }
    const Axis& part = loops.emplace_back(BlocksOf(length_, width));
    Strip strip = {run_.var, part.var * width, vectors, lanes_};
    if (length_ % width != 0) strip.count = length_ - strip.first;

    const ExprMap within = {{key.var, blocks.var * kRunsPerTask + few.var * kKeysAtOnce + key.var}};
    key.extent = ir::Simplify(Min(keys - few.var * kKeysAtOnce, kKeysAtOnce));
    stream_ = Substitute(stream_, within);
    stage_.Substitute(within);
    reduction.initial = {If(Lt(0, few.var), loop::Load(stage_.buffer, stage_.index),
                            reduction.combiner.identities[0])};

    Tile tile(stage_, rows_, strip, ir::Simplifier(nest.tasks));
    loop::Stmts body = Prefetch(strip.first, width, step * kKeysAtOnce);
    body.emplace_back(tile.Update(reduction, strip));
    nest.body = Loops(
        loops,
        loop::Sequence({{tile.Start()}, Loops(reduction.axes, std::move(body)), tile.Finish()}));
    return nest;
  }

 private:
  // Asks for `count` elements that lie `distance` past element `first` of the present run.
  loop::Stmts Prefetch(const Expr& first, int64_t count, const Expr& distance) const {
    const Expr start = Substitute(IndexOf(stream_), {{run_.var, first}}) + distance;
    loop::Stmts block;
    for (int64_t i = 0; i < count; i += kCacheLineBytes * 8 / BitWidth(stream_.dtype())) {
      block.emplace_back(loop::Prefetch{BufferOf(stream_), ir::Simplify(start + i)});
    }
    return block;
  }

  Stage stage_;
  Expr stream_;
  Axis run_;
  int64_t length_;
  int lanes_;
  int registers_;
  std::vector<ExprMap> rows_ = {{}};
};

}  // namespace

std::vector<Nest> ScheduleOneQuery(Stage stage, PlanBuilder& plan, Workspace& workspace) {
  if (!stage.AsContraction() || stage.reduction->axes.size() != 1) return {};
  std::vector<Axis> axes = stage.axes;
  axes.push_back(stage.reduction->axes[0]);
  const auto elements = [&](const Expr& load) { return EstimatePoints(AxesIn(load, axes)); };
  const std::vector<Expr> loads = LoadsOf(stage.reduction->sources);
  if (loads.size() != 2) return {};
  const Expr stream = std::ranges::max(loads, {}, elements);
  const auto run = std::ranges::find_if(axes, [&](const Axis& axis) {
    return ir::Stride(IndexOf(stream), axis.var) == 1 &&
           axis.extent.AsInt().value_or(INT64_MAX) <= kLongestRun;
  });
  if (run == axes.end() || IndexOf(stream).node().touches_data) return {};
  if (run == axes.end() - 1)
    return {SinglePass(std::move(stage), stream, *run, workspace.machine()).Scores()};

  const Axis blocks = BlocksOf(axes.back().extent, kRunsPerTask);
  auto [parts, total] = SplitIntoParts(stage, blocks, plan);
  Normalize(total);
  return {SinglePass(std::move(parts), stream, *run, workspace.machine()).Values(blocks),
          ScheduleVectorLoops(std::move(total), workspace, /*parallel=*/true)};
}

}  // namespace heddle::cpu
