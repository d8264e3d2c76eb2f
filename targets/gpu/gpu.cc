#include "targets/gpu/gpu.h"

#include <algorithm>
#include <bit>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "glog/logging.h"
#include "runtime/drivers/vendor/fallback.h"
#include "targets/gpu/emitter.h"
#include "targets/gpu/thread_block.h"
#include "targets/schedule/plain_mma.h"
#include "targets/schedule/scatter.h"
#include "targets/schedule/streamed.h"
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

// Adds the kernels of one stage, which have no blocks unless `condition` holds, and so are not
// launched. There are two if its reduction is split.
void AddKernels(const Stage& stage, absl::FunctionRef<Nest(const Stage&, ThreadBlock&)> schedule,
                const Expr& condition, const Expr& flops, bool may_pack, const Hardware& hardware,
                PlanBuilder& plan) {
  const auto add_step = [&](const Stage& own, const Expr& own_flops, PlanBuilder& to) {
    ThreadBlock block(hardware, to, /*in_cluster=*/false, may_pack);
    Nest nest = schedule(own, block);
    const Expr blocks = ir::Simplify(ir::Product(ir::Extents(nest.tasks)));
    // A block finds its place without the first extent, so only the host evaluates the condition.
    nest.tasks[0].extent = Select(condition, nest.tasks[0].extent, 0);
    to.AddStep(std::move(nest), Select(condition, own_flops, 0), block.thread().var, kThreads);
    return blocks;
  };
  PlanBuilder whole = plan;
  const auto halves = SplitReduction(stage, add_step(stage, flops, whole), hardware, plan);
  if (!halves) {
    plan = std::move(whole);
    return;
  }
  add_step(halves->front(), flops, plan);
  add_step(halves->back(), 0, plan);
}

// A product that may turn out to have few rows has other kernels for that case. Those read its
// weights as they lie, so a packed copy would double them.
void ScheduleAlone(const Cluster::Member& member, bool may_pack, const Hardware& hardware,
                   PlanBuilder& plan) {
  plan.StoreWhole(member.tensor);
  const std::optional<Stage> stage = plan.StageOf(member);
  if (!stage) return;
  const Expr flops = Cluster{{member}}.Flops();
  const std::optional<FewRows> few = FindFewRows(*stage);
  AddKernels(*stage, ScheduleStage, few ? Not(few->condition) : ir::Bool(true), flops,
             may_pack && !few, hardware, plan);
  if (few)
    AddKernels(few->stage, ScheduleUntiled, few->condition, flops, /*may_pack=*/false, hardware,
               plan);
}

// The loops of a stage that all threads of a block take together.
loop::Stmts Together(const std::optional<Stage>& stage, ThreadBlock& block) {
  Nest nest = ScheduleStage(stage, block);
  return Loops(nest.tasks, std::move(nest.body));
}

// Adds the kernel that `schedule` makes, unless it needs more shared memory than there is.
bool TryKernel(const Cluster& cluster, const Hardware& hardware, PlanBuilder& plan,
               absl::FunctionRef<Nest(PlanBuilder&, ThreadBlock&)> schedule) {
  PlanBuilder trial = plan;
  ThreadBlock block(hardware, trial, /*in_cluster=*/true);
  Nest nest = schedule(trial, block);
  // A block that took all there is would be alone on its processor.
  const int64_t room =
      std::min<int64_t>(SharedBudget(hardware), std::max<int64_t>(hardware.shared_bytes, 96 << 10));
  if (trial.ScratchBytes().AsInt().value_or(INT64_MAX) > room) return false;
  trial.AddStep(std::move(nest), cluster.Flops(), block.thread().var, kThreads);
  plan = std::move(trial);
  return true;
}

void ScheduleStream(const Cluster& cluster, const Hardware& hardware, PlanBuilder& plan) {
  constexpr int64_t kKeys = 64;
  constexpr int64_t kFewestToSkip =
      5;  // Skipping takes launches of its own, to measure the blocks.
  for (int64_t rows = 64;; rows /= 2) {
    CHECK_GT(rows, 0);
    const auto schedule = [&](PlanBuilder& trial, ThreadBlock& block) {
      const auto compute = [&](const Stage& stage, const ExprMap&) {
        return Together(stage, block);
      };
      const auto add_step = [&](std::vector<Axis> tasks, const std::vector<Stage>& stages) {
        ThreadBlock own(hardware, trial, /*in_cluster=*/true);
        Nest nest = {std::move(tasks)};
        for (const Stage& stage : stages) loop::Append(nest.body, Together(stage, own));
        trial.AddStep(std::move(nest), /*flops=*/0, own.thread().var, kThreads);
      };
      return schedule::ScheduleStream(cluster,
                                      {.rows = rows,
                                       .keys = kKeys,
                                       .fewest_to_skip = kFewestToSkip,
                                       .compute = compute,
                                       .barrier = {loop::Barrier{}},
                                       .add_step = add_step},
                                      trial);
    };
    if (TryKernel(cluster, hardware, plan, schedule)) return;
  }
}

// A block computes `rows` of the last shared axis, member by member. If `spills`, what passes
// between those is in device memory. Only so many blocks are then launched as the device can run at
// once, which each take many tasks in turn.
Nest ScheduleMembers(const Cluster& cluster, int64_t rows, bool spills, PlanBuilder& plan,
                     ThreadBlock& block) {
  constexpr int64_t kMostSlots = 256;
  const Blocking blocking(cluster, rows);
  const Expr tasks = ir::Simplify(ir::Product(ir::Extents(blocking.tasks)));
  std::optional<Axis> slot;
  if (spills) slot = ir::MakeAxis("slot", ir::Simplify(Min(tasks, kMostSlots)));

  loop::Stmts body;
  for (const Cluster::Member& member : cluster.members) {
    plan.StoreMember(cluster, member, blocking, slot);
    loop::Append(body, Together(plan.StageOf(member, &blocking), block));
    if (spills || &member != &cluster.last()) body.emplace_back(loop::Barrier{});
  }
  if (!slot) return {blocking.tasks, std::move(body)};
  const Axis turn = ir::MakeAxis("turn", CeilDiv(tasks - slot->var, kMostSlots));
  loop::Stmts task = Decompose(turn.var * kMostSlots + slot->var, blocking.tasks);
  loop::Append(task, std::move(body));
  return {{*slot}, Loops({&turn, 1}, std::move(task))};
}

void ScheduleCluster(const Cluster& cluster, const Hardware& hardware, PlanBuilder& plan) {
  if (cluster.stream) return ScheduleStream(cluster, hardware, plan);
  if (cluster.members.size() > 1) {
    // A tile's worth of rows for contractions, and otherwise a few elements for each thread.
    const int64_t rows = cluster.Contracts()
                             ? 16
                             : static_cast<int64_t>(std::bit_floor<uint64_t>(
                                   std::max<int64_t>(4 * kThreads / cluster.Width(), 1)));
    for (const auto& [count, spills] :
         {std::pair{rows, false}, {CeilDiv(rows, 2), false}, {rows, true}}) {
      if (TryKernel(cluster, hardware, plan,
                    std::bind_front(ScheduleMembers, std::cref(cluster), count, spills))) {
        return;
      }
    }
  }
  for (const Cluster::Member& member : cluster.members)
    ScheduleAlone(member, /*may_pack=*/true, hardware, plan);
}

// A thread has one column of one owner's rows.
void ScheduleScatter(const Scatter& scatter, PlanBuilder& plan) {
  constexpr int64_t kEnoughThreads = 4096;
  const int64_t wanted =
      std::min(ir::Estimate(scatter.updates()),
               kEnoughThreads / std::max<int64_t>(ir::Estimate(scatter.width()), 1));
  const Axis owner = ir::MakeAxis("owner", std::bit_floor<uint64_t>(std::max<int64_t>(wanted, 1)));
  const std::array axes = {owner, scatter.row().axes[0]};
  const Expr points = ir::Simplify(owner.extent * scatter.width());
  const Axis task = BlocksOf(points, kThreads);
  const Expr thread = ir::Var("thread");
  const Expr point = task.var * kThreads + thread;

  loop::Stmts body = Decompose(point, axes);
  loop::Append(body, scatter.ForEachUpdate(owner, Tile(scatter.row(), {{}}, {}, {}).Finish()));
  plan.AddStep({{task}, loop::Branch(Lt(point, points), std::move(body))},
               scatter.updates() * scatter.width(), thread, kThreads);
}

// The type to which all users of `tensor` round it at once, if there is one.
std::optional<DType> RoundedTo(const te::Tensor& tensor, const te::Program& program) {
  if (std::ranges::count(program.outputs, tensor) > 0) return std::nullopt;
  const auto is_read = [&](const Expr& e) {
    return e.is(ExprKind::kRead) && te::Tensor::ReadBy(e) == tensor;
  };
  std::optional<DType> rounded;
  for (const te::Tensor& user : te::Computes(program.outputs)) {
    if (is_read(user.body())) return std::nullopt;
    for (const Expr& e : ir::PostOrder(user.body())) {
      if (std::ranges::none_of(e.operands(), is_read)) continue;
      if (!e.is(ExprKind::kCast) || rounded.value_or(e.dtype()) != e.dtype()) return std::nullopt;
      rounded = e.dtype();
    }
  }
  return rounded;
}

void ScheduleCall(LibraryCall call, const Cluster& cluster, const Hardware& hardware,
                  PlanBuilder& plan) {
  plan.StoreWhole(cluster.last().tensor, call.rounds_to);
  call.operands.push_back(cluster.last().tensor);
  plan.AddCall(absl::StrCat(call.name, vendor::kWithFallbackSuffix), call.operands, call.sizes,
               cluster.Flops());
  plan.set_prefix(vendor::kFallbackPrefix);
  ScheduleAlone(cluster.last(), /*may_pack=*/false, hardware, plan);
  plan.set_prefix("");
}

Schedule ScheduleKernel(const KernelRequest& request, const Options& options, std::string name) {
  PlanBuilder plan(request, std::move(name), options.hardware.plain_mma);
  if (request.scatter) {
    ScheduleScatter(Scatter(request, plan), plan);
    return std::move(plan).Finish();
  }

  std::vector<te::Tensor> reductions = te::Computes(request.program.outputs);
  std::erase_if(reductions, [](const te::Tensor& tensor) { return !tensor.is_reduction(); });
  std::optional<LibraryCall> call;
  if (options.find_library_call && reductions.size() == 1)
    call = options.find_library_call(reductions[0], RoundedTo(reductions[0], request.program));
  const auto is_dense = std::bind_front(&PlanBuilder::IsDense, &plan);
  if (call && !(is_dense(reductions[0]) && std::ranges::all_of(call->operands, is_dense)))
    call.reset();
  const te::Tensor called = call ? reductions[0] : te::Tensor();

  // A stream's other buffers take up to 24 KiB.
  const ClusterOptions clustering = {
      .apart = called,
      .stream_row_bytes =
          std::clamp<int64_t>((options.hardware.shared_bytes - (24 << 10)) / 4, 0, 2048)};
  for (const Cluster& cluster : FindClusters(request.program, plan.constants(), clustering)) {
    if (cluster.last().tensor == called) {
      ScheduleCall(*call, cluster, options.hardware, plan);
    } else {
      ScheduleCluster(cluster, options.hardware, plan);
    }
  }
  return std::move(plan).Finish();
}

}  // namespace

bool Has(const Hardware& hardware, std::string_view feature) {
  return std::ranges::count(hardware.features, feature) > 0 ||
         (feature == "warp_product" && hardware.has_warp_product);
}

int64_t SharedBudget(const Hardware& hardware) {
  int64_t reserved = 0;
  for (const loop::MatrixUnit* unit : UnitsOf(hardware)) {
    // Signals take a cache line for each operand.
    reserved = std::max(reserved, hardware.plain_mma   ? PlainMmaBytes(*unit, kThreads)
                                  : unit->reads_shared ? 128
                                                       : 0);
  }
  return std::max(hardware.shared_bytes, hardware.dynamic_shared_bytes) - reserved;
}

std::vector<const loop::MatrixUnit*> UnitsOf(const Hardware& hardware) {
  std::vector<const loop::MatrixUnit*> units;
  for (const loop::MatrixUnit& unit : loop::MatrixUnits()) {
    if (Has(hardware, unit.feature)) units.push_back(&unit);
  }
  return units;
}

Source GenerateSource(std::span<const KernelRequest> requests, const Options& options) {
  Source source = {.text = EmitPrelude(options.dialect)};
  for (const KernelRequest& request : requests) {
    Schedule schedule =
        ScheduleKernel(request, options, absl::StrCat("kernel", source.plans.size()));
    for (const loop::Function& function : schedule.functions) {
      const int64_t bytes =
          ir::Simplify(function.ScratchOffset(function.scratch.size())).AsInt().value();
      const bool is_dynamic =
          bytes > options.hardware.shared_bytes && options.hardware.dynamic_shared_bytes > 0;
      source.text += EmitKernel(function, options.dialect, is_dynamic);
      for (KernelPlan::Step& step : schedule.plan.steps) {
        if (is_dynamic && step.kernel.symbol == function.name) step.scratch_bytes = bytes;
      }
    }
    source.plans.push_back(std::move(schedule.plan));
  }
  // One message has room for only a small kernel.
  if (VLOG_IS_ON(3)) {
    for (const std::string_view line : absl::StrSplit(source.text, '\n')) VLOG(3) << line;
  }
  return source;
}

}  // namespace heddle::gpu
