#include "targets/gpu/gpu.h"

#include <algorithm>
#include <bit>

#include "absl/strings/str_cat.h"
#include "glog/logging.h"
#include "targets/gpu/emitter.h"
#include "targets/gpu/thread_block.h"
#include "targets/schedule/tile.h"

namespace heddle::gpu {
namespace {

Nest ScheduleUntiled(const Stage& stage, ThreadBlock& block) {
  if (std::optional<Nest> nest = ScheduleGroupReduction(stage, block)) return *std::move(nest);
  return SchedulePointwise(stage, block);
}

Nest ScheduleStage(const std::optional<Stage>& stage, ThreadBlock& block) {
  if (!stage) return {};
  if (std::optional<Nest> nest = ScheduleContraction(*stage, block)) return *std::move(nest);
  return ScheduleUntiled(*stage, block);
}

// Makes a kernel of one member. A product that may turn out to have few rows gets two, of which the
// one that does not suit has no blocks, and so is not launched.
void ScheduleAlone(const Cluster::Member& member, const Hardware& hardware, PlanBuilder& plan) {
  plan.StoreWhole(member.tensor);
  const std::optional<Stage> stage = plan.StageOf(member);
  const auto add_step = [&](const Expr& condition, const auto& schedule, const auto& what) {
    ThreadBlock block(hardware, plan, /*in_cluster=*/false);
    Nest nest = schedule(what, block);
    // A block finds its place without the first extent, so only the host evaluates the condition.
    if (!nest.tasks.empty()) nest.tasks[0].extent = Select(condition, nest.tasks[0].extent, 0);
    plan.AddStep(std::move(nest), Select(condition, Cluster{{member}}.Flops(), 0),
                 block.thread().var, kThreads);
  };
  const std::optional<FewRows> few = stage ? FindFewRows(*stage) : std::nullopt;
  add_step(few ? Not(few->condition) : ir::Bool(true), ScheduleStage, stage);
  if (few) add_step(few->condition, ScheduleUntiled, few->stage);
}

// Makes one kernel of a cluster, in which a block computes `rows` of the last shared axis, member
// by member. Returns whether that fits the hardware's shared memory.
bool TryCluster(const Cluster& cluster, int64_t rows, bool in_shared, const Hardware& hardware,
                PlanBuilder& plan) {
  ThreadBlock block(hardware, plan, /*in_cluster=*/true);
  const Blocking blocking(cluster, rows);
  Nest nest = {blocking.tasks};
  for (const Cluster::Member& member : cluster.members) {
    const bool is_last = &member == &cluster.last();
    in_shared && !is_last ? plan.StoreBlock(cluster, member, blocking)
                          : plan.StoreWhole(member.tensor);
    Nest inner = ScheduleStage(plan.StageOf(member, &blocking), block);
    loop::Append(nest.body, Loops(inner.tasks, std::move(inner.body)));
    if (!is_last) nest.body.emplace_back(loop::Barrier{});
  }
  if (plan.ScratchBytes().AsInt().value_or(INT64_MAX) > hardware.shared_bytes) return false;
  plan.AddStep(std::move(nest), cluster.Flops(), block.thread().var, kThreads);
  return true;
}

void ScheduleCluster(const Cluster& cluster, const Hardware& hardware, PlanBuilder& plan) {
  if (cluster.members.size() > 1) {
    // A tile's worth of rows for attention, and otherwise a few elements for each thread.
    const int64_t rows = cluster.Contracts()
                             ? 16
                             : static_cast<int64_t>(std::bit_floor<uint64_t>(
                                   std::max<int64_t>(4 * kThreads / cluster.Width(), 1)));
    // Intermediates that are dynamic, or too large for shared memory, go through device memory.
    for (const auto& [count, in_shared] :
         {std::pair{rows, true}, {CeilDiv(rows, 2), true}, {rows, false}}) {
      if (PlanBuilder trial = plan; TryCluster(cluster, count, in_shared, hardware, trial)) {
        plan = std::move(trial);
        return;
      }
    }
  }
  for (const Cluster::Member& member : cluster.members) ScheduleAlone(member, hardware, plan);
}

Schedule ScheduleKernel(const KernelRequest& request, const Options& options, std::string name) {
  std::vector<te::Tensor> reductions = te::Computes(request.program.outputs);
  std::erase_if(reductions, [](const te::Tensor& tensor) { return !tensor.is_reduction(); });
  std::optional<LibraryCall> call;
  if (options.find_library_call && reductions.size() == 1)
    call = options.find_library_call(reductions[0]);
  const te::Tensor called = call ? reductions[0] : te::Tensor();

  PlanBuilder plan(request, std::move(name));
  for (const Cluster& cluster :
       FindClusters(request.program, plan.constants(), {.apart = called})) {
    if (cluster.last().tensor != called) {
      ScheduleCluster(cluster, options.hardware, plan);
      continue;
    }
    plan.StoreWhole(called);
    call->operands.push_back(called);
    plan.AddCall(call->name, call->operands, call->sizes, cluster.Flops());
  }
  return std::move(plan).Finish();
}

}  // namespace

Source GenerateSource(std::span<const KernelRequest> requests, const Options& options) {
  Source source = {.text = EmitPrelude(options.dialect)};
  for (const KernelRequest& request : requests) {
    Schedule schedule =
        ScheduleKernel(request, options, absl::StrCat("kernel", source.plans.size()));
    for (const loop::Function& function : schedule.functions)
      source.text += EmitKernel(function, options.dialect);
    source.plans.push_back(std::move(schedule.plan));
  }
  VLOG(3) << source.text;
  return source;
}

}  // namespace heddle::gpu
