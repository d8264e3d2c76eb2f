#include "targets/llvm/schedule/schedule.h"

#include <algorithm>

#include "targets/llvm/schedule/contraction.h"
#include "targets/llvm/schedule/reshape.h"
#include "targets/llvm/schedule/streaming.h"
#include "targets/llvm/schedule/vector_loops.h"
#include "targets/schedule/tile.h"

namespace heddle::cpu {
namespace {

Nest ScheduleStage(std::optional<Stage> stage, Workspace& workspace, bool parallel) {
  if (!stage) return {};
  MergeNarrowGroups(*stage, workspace.machine());
  if (std::optional<Nest> nest = ScheduleContraction(*stage, workspace)) return *std::move(nest);
  return ScheduleVectorLoops(*std::move(stage), workspace, parallel);
}

// How many points of its last shared axis a cluster's task covers. Few keep its scratch in the
// first-level cache, but a contraction needs many to pay for fetching its panels, and more if the
// task packs them.
int64_t BlockSize(const Cluster& cluster, const Machine& machine) {
  const auto& [tensor, body, shared] = cluster.last();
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

Nest ScheduleCluster(const Cluster& cluster, PlanBuilder& plan, Workspace& workspace) {
  if (cluster.members.size() == 1)
    return ScheduleStage(plan.StageOf(cluster.last()), workspace, /*parallel=*/true);
  const Blocking blocking(cluster, BlockSize(cluster, workspace.machine()));
  Nest nest = {blocking.tasks};
  for (const Cluster::Member& member : cluster.members) {
    if (&member != &cluster.last()) plan.StoreBlock(cluster, member, blocking);
    Nest inner = ScheduleStage(plan.StageOf(member, &blocking), workspace, /*parallel=*/false);
    loop::Append(nest.body, Loops(inner.tasks, std::move(inner.body)));
  }
  return nest;
}

// Returns nothing unless the cluster is one stage that suits streaming.
std::optional<Nest> StreamCluster(const Cluster& cluster, const PlanBuilder& plan,
                                  const Machine& machine) {
  if (cluster.members.size() > 1) return std::nullopt;
  const std::optional<Stage> stage = plan.StageOf(cluster.last());
  return stage ? ScheduleStreaming(*stage, machine) : std::nullopt;
}

// Adds a step for each cluster. They have no tasks unless `condition` holds.
void AddSteps(std::span<const Cluster> clusters, const Expr& condition, bool streams,
              PlanBuilder& plan, Workspace& workspace) {
  if (condition == ir::Bool(false)) return;
  for (const Cluster& cluster : clusters) {
    plan.StoreWhole(cluster.last().tensor);
    std::optional<Nest> nest;
    if (streams) nest = StreamCluster(cluster, plan, workspace.machine());
    if (!nest) nest = ScheduleCluster(cluster, plan, workspace);
    if (condition != ir::Bool(true))
      nest->tasks.insert(nest->tasks.begin(), ir::MakeAxis("case", Select(condition, 1, 0)));
    plan.AddStep(*std::move(nest), cluster.Flops());
  }
}

}  // namespace

Schedule ScheduleKernel(const KernelRequest& request, const Machine& machine,
                        std::string_view name) {
  PlanBuilder plan(request, std::string(name));
  Workspace workspace(machine, plan);
  for (int i = 0; const te::Tensor& input : request.program.inputs) {
    if (request.constant[i]) {
      workspace.MarkConstant(plan.BufferOf(input), i, ir::Estimate(ir::Product(input.shape())),
                             !request.finite.empty() && request.finite[i]);
    }
    ++i;
  }
  te::Program program = request.program;
  if (program.outputs.size() == 1) program.outputs[0] = OverTiles(program.outputs[0], plan);
  // Streaming a few caches' worth of weights through each task costs less than sending large
  // intermediates to memory and to other cores.
  const ClusterOptions options = {.shared_weight_bytes = 8 * machine.l2_bytes};
  const std::vector<Cluster> clusters = FindClusters(program, plan.constants(), options);
  Expr is_general = ir::Bool(true);
  if (const auto special = CaseOfOneQuery(request.program, clusters)) {
    const te::Tensor& output = special->program.outputs[0];
    plan.StoreWithin(output, request.program.outputs[0], ir::Vars(output.axes()));
    // The inputs are now what weights are elsewhere: read once, by a step that all threads share.
    AddSteps(FindClusters(special->program, {program.inputs.begin(), program.inputs.end()}),
             special->condition, /*streams=*/true, plan, workspace);
    is_general = Not(special->condition);
  }
  AddSteps(clusters, is_general, /*streams=*/false, plan, workspace);
  return std::move(plan).Finish();
}

}  // namespace heddle::cpu
