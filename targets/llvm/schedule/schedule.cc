#include "targets/llvm/schedule/schedule.h"

#include <algorithm>
#include <bit>
#include <utility>
#include <vector>

#include "targets/llvm/math.h"
#include "targets/llvm/schedule/contraction.h"
#include "targets/llvm/schedule/one_query.h"
#include "targets/llvm/schedule/paired_steps.h"
#include "targets/llvm/schedule/recurrence.h"
#include "targets/llvm/schedule/reshape.h"
#include "targets/llvm/schedule/scaled_blocks.h"
#include "targets/llvm/schedule/special_case.h"
#include "targets/llvm/schedule/vector_loops.h"
#include "targets/schedule/scatter.h"
#include "targets/schedule/streamed.h"
#include "targets/schedule/tile.h"

namespace heddle::cpu {
namespace {

Nest ScheduleStage(std::optional<Stage> stage, Workspace& workspace, bool parallel,
                   const ExprMap& next = {}) {
  if (!stage) return {};
  if (std::optional<Nest> nest = SchedulePairedSteps(*stage, workspace)) return *std::move(nest);
  MergeNarrowGroups(*stage, workspace.machine());
  if (std::optional<Nest> nest = ScheduleContraction(*stage, workspace, next))
    return *std::move(nest);
  return ScheduleVectorLoops(*std::move(stage), workspace, parallel);
}

// How many points of its last shared axis a cluster's task covers. Few keep its scratch in the
// first-level cache, but a contraction needs many to pay for fetching its panels, and more if the
// task packs them.
int64_t BlockSize(const Cluster& cluster, const Machine& machine) {
  const auto& [tensor, body, shared, is_stored] = cluster.last();
  const bool contracts = cluster.Contracts();
  const bool contiguous = std::ranges::any_of(cluster.members, [](const Cluster::Member& member) {
    return member.shared.back() == member.tensor.rank() - 1;
  });
  // A multiple of most tiles' rows, or of a cache line's elements.
  const int64_t unit = contracts ? 24 : contiguous ? 16 : 1;
  const int64_t least = contracts && !cluster.has_weights ? 4 * unit : unit;
  const int64_t room = contracts ? machine.l2_bytes / 4 : machine.l1_bytes / 4;
  const int64_t fits =
      std::clamp<int64_t>(room / ByteSize(tensor.dtype(), cluster.Width()), least, 256);
  const std::optional<int64_t> extent = tensor.shape()[shared.back()].AsInt();
  if (!extent) return contracts ? least : fits / unit * unit;
  if (*extent <= fits) return std::max<int64_t>(*extent, 1);
  return CeilDiv(EvenBlockSize(*extent, fits), unit) * unit;
}

// The loops of a stage within a task.
loop::Stmts Serially(Workspace& workspace, std::optional<Stage> stage, const ExprMap& next = {}) {
  Nest nest = ScheduleStage(std::move(stage), workspace, /*parallel=*/false, next);
  return Loops(nest.tasks, std::move(nest.body));
}

// A block of a stream pays for packing its keys and values with many rows, and stays in the
// second-level cache. It is square where a mask may cut it along a diagonal.
Nest ScheduleStream(const Cluster& cluster, PlanBuilder& plan, Workspace& workspace) {
  constexpr int64_t kSide = 128;
  constexpr int64_t kRowsInFirstLevel = 16;
  const Stream& stream = *cluster.stream;
  const auto is_short = [](const Axis& axis) {
    return axis.extent.AsInt() < 2 * kSide && axis.extent.AsInt();
  };
  const bool is_cut = Contains(stream.Mask(), stream.row.var) && !is_short(stream.key);
  const auto compute = std::bind_front(Serially, std::ref(workspace));
  const auto add_step = [&](std::vector<Axis> tasks, const std::vector<Stage>& stages) {
    Nest nest = {std::move(tasks)};
    for (const Stage& stage : stages) loop::Append(nest.body, Serially(workspace, stage));
    plan.AddStep(std::move(nest), /*flops=*/0);
  };
  return ScheduleStream(cluster,
                        {.rows = is_cut ? kSide : 2 * kSide,
                         .keys = is_short(stream.key) ? 2 * kSide : kSide,
                         .rows_at_once = kRowsInFirstLevel,
                         .exp = ExpOfNonPositive,
                         .compute = compute,
                         .add_step = add_step},
                        plan);
}

Nest ScheduleCluster(const Cluster& cluster, PlanBuilder& plan, Workspace& workspace) {
  if (cluster.stream) return ScheduleStream(cluster, plan, workspace);
  if (cluster.members.size() == 1) {
    std::optional<Stage> stage = plan.StageOf(cluster.last());
    std::optional<Nest> nest = stage ? ScheduleScaledBlocks(*stage, plan, workspace) : std::nullopt;
    return nest ? *std::move(nest) : ScheduleStage(std::move(stage), workspace, /*parallel=*/true);
  }
  const Blocking blocking(cluster, BlockSize(cluster, workspace.machine()));
  Nest nest = {blocking.tasks};
  for (const Cluster::Member& member : cluster.members) {
    plan.StoreMember(cluster, member, blocking);
    loop::Append(nest.body, Serially(workspace, plan.StageOf(member, &blocking)));
  }
  return nest;
}

// Many owners are worth their passes over the keys only if there is much to update.
Nest ScheduleScatter(const Scatter& scatter, Workspace& workspace) {
  constexpr int64_t kManyElements = 64 << 10;
  constexpr int64_t kColumnsPerOwner = 16;
  constexpr int64_t kMostOwners = 16;
  const auto owners = static_cast<int64_t>(std::bit_floor<uint64_t>(
      std::clamp<int64_t>(ir::Estimate(scatter.width()) / kColumnsPerOwner, 1, kMostOwners)));
  const Axis owner = ir::MakeAxis(
      "owner",
      ir::Simplify(Select(Lt(scatter.updates() * scatter.width(), kManyElements), 1, owners)));
  Stage row = scatter.row();
  Normalize(row);
  Nest nest = ScheduleVectorLoops(std::move(row), workspace, /*parallel=*/true);
  nest.tasks.push_back(owner);
  nest.body = scatter.ForEachUpdate(owner, std::move(nest.body));
  return nest;
}

// Returns no steps unless the cluster is one stage that reads its larger operand once.
std::vector<Nest> ReadOnce(const Cluster& cluster, PlanBuilder& plan, Workspace& workspace) {
  if (cluster.members.size() > 1) return {};
  const std::optional<Stage> stage = plan.StageOf(cluster.last());
  return stage ? ScheduleOneQuery(*stage, plan, workspace) : std::vector<Nest>();
}

// Adds the steps of each cluster. They have no tasks unless `condition` holds.
void AddSteps(std::span<const Cluster> clusters, const Expr& condition, bool one_query,
              PlanBuilder& plan, Workspace& workspace) {
  if (condition == ir::Bool(false)) return;
  plan.set_condition(condition);
  for (const Cluster& cluster : clusters) {
    plan.StoreWhole(cluster.last().tensor);
    std::vector<Nest> nests;
    if (one_query) nests = ReadOnce(cluster, plan, workspace);
    if (nests.empty()) nests.push_back(ScheduleCluster(cluster, plan, workspace));
    for (Expr flops = cluster.Flops(); Nest& nest : nests)
      plan.AddStep(std::move(nest), std::exchange(flops, 0));
  }
}

}  // namespace

Schedule ScheduleKernel(const KernelRequest& request, const Machine& machine,
                        std::string_view name) {
  PlanBuilder plan(request, std::string(name), machine.plain_mma);
  Workspace workspace(request, machine, plan);
  if (request.scatter) {
    const Scatter scatter(request, plan);
    plan.AddStep(ScheduleScatter(scatter, workspace), scatter.updates() * scatter.width());
    return std::move(plan).Finish();
  }
  if (request.recurrence) {
    ScheduleRecurrence(request, plan, [&](auto stage) { return Serially(workspace, stage); });
    return std::move(plan).Finish();
  }
  te::Program program = request.program;
  if (program.outputs.size() == 1) program.outputs[0] = OverTiles(program.outputs[0], plan);
  // Streaming a few caches' worth of weights through each task costs less than sending large
  // intermediates to memory and to other cores.
  ClusterOptions options = {.shared_weight_bytes = 8 * machine.l2_bytes};
  Expr is_general = ir::Bool(true);
  const auto add_case = [&](const SpecialCase& special,
                            const absl::flat_hash_set<te::Tensor>& weights, bool one_query) {
    const te::Tensor& output = special.program.outputs[0];
    plan.StoreWithin(output, request.program.outputs[0], ir::Vars(output.axes()));
    plan.set_known_sizes(special.sizes);
    AddSteps(FindClusters(special.program, weights), And(is_general, special.condition), one_query,
             plan, workspace);
    plan.set_known_sizes({});
    is_general = And(is_general, Not(special.condition));
  };
  const std::vector<Cluster> unstreamed = FindClusters(program, plan.constants(), options);
  if (const std::optional<SpecialCase> special = CaseOfOneQuery(request.program, unstreamed)) {
    // The inputs are now what weights are elsewhere: read once, by a step that all threads share.
    add_case(*special, {program.inputs.begin(), program.inputs.end()}, /*one_query=*/true);
  }
  for (const SpecialCase& special : CasesOfVectors(request.program, unstreamed, plan.constants()))
    add_case(special, plan.constants(), /*one_query=*/false);
  options.stream_row_bytes = 4 << 10;
  AddSteps(FindClusters(program, plan.constants(), options), is_general, /*one_query=*/false, plan,
           workspace);
  return std::move(plan).Finish();
}

}  // namespace heddle::cpu
