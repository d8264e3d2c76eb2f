#include "targets/schedule/plan_builder.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "targets/schedule/tile.h"

namespace heddle::schedule {

Blocking::Blocking(const Cluster& cluster, int64_t block_size)
    : sizes(cluster.last().shared.size(), 1) {
  sizes.back() = block_size;
  for (const int dim : cluster.last().shared) {
    tasks.push_back(BlocksOf(cluster.last().tensor.shape()[dim], sizes[tasks.size()]));
  }
}

Expr PlanBuilder::Home::Index(std::vector<Expr> indices) const {
  for (size_t i = 0; i < indices.size(); ++i) indices[i] = indices[i] - origin[i];
  return ir::FlattenIndex(indices, shape);
}

PlanBuilder::PlanBuilder(const KernelRequest& request, std::string name) : name_(std::move(name)) {
  for (const te::Tensor& input : request.program.inputs) {
    if (request.constant[given_.size()]) constants_.insert(input);
    given_.push_back(AddHome(input));
  }
  for (const te::Tensor& output : request.program.outputs) given_.push_back(AddHome(output));
}

Expr PlanBuilder::AddHome(const te::Tensor& tensor) {
  return (homes_[tensor] = {ir::Var(tensor.name(), tensor.dtype()), tensor.shape()}).buffer;
}

void PlanBuilder::StoreWhole(const te::Tensor& tensor) {
  if (homes_.contains(tensor)) return;
  temporaries_.push_back(AddHome(tensor));
  schedule_.plan.temporaries.push_back(
      ir::Simplify(ir::Product(tensor.shape()) * ByteSize(tensor.dtype(), 1)));
}

void PlanBuilder::StoreWithin(const te::Tensor& tensor, const te::Tensor& whole,
                              std::vector<Expr> position) {
  Home home = homes_.at(whole);
  home.position = std::move(position);
  homes_[tensor] = std::move(home);
}

void PlanBuilder::StoreBlock(const Cluster& cluster, const Cluster::Member& member,
                             const Blocking& blocking) {
  Home home = {.shape = member.tensor.shape()};
  for (size_t i = 0; i < blocking.sizes.size(); ++i) {
    const Axis& task = blocking.tasks[i];
    home.shape[member.shared[i]] = blocking.sizes[i];
    home.origin[member.shared[i]] = task.extent == 1 ? 0 : task.var * blocking.sizes[i];
  }
  const std::span earlier(cluster.members.data(), &member);
  absl::flat_hash_set<Expr> live;
  for (const Cluster::Member& reader : std::span(cluster.members).subspan(earlier.size())) {
    for (const Expr& read : Collect(reader.body, ExprKind::kRead)) {
      const te::Tensor source = te::Tensor::ReadBy(read);
      // An element may take the place of the one that it is made from.
      const bool in_place = &reader == &member && !Contains(member.body, ExprKind::kReduce) &&
                            read.operands() == ir::Vars(member.tensor.axes());
      if (homes_.contains(source) && !in_place) live.insert(BufferOf(source));
    }
  }
  const auto free = std::ranges::find_if(earlier, [&](const Cluster::Member& other) {
    const Home& old = homes_.at(other.tensor);
    return !live.contains(old.buffer) && old.shape == home.shape && old.origin == home.origin &&
           old.buffer.dtype() == member.tensor.dtype();
  });
  home.buffer = free != earlier.end() ? BufferOf(free->tensor)
                                      : NewScratch(member.tensor.name(), member.tensor.dtype(),
                                                   ir::Product(home.shape));
  homes_[member.tensor] = std::move(home);
}

Expr PlanBuilder::NewScratch(std::string name, DType dtype, const Expr& elements) {
  return next_.scratch.emplace_back(ir::Var(std::move(name), dtype), ir::Simplify(elements)).buffer;
}

bool PlanBuilder::IsScratch(const Expr& buffer) const {
  return std::ranges::count(next_.scratch, buffer, &loop::Function::Scratch::buffer) > 0;
}

Expr PlanBuilder::AddPacked(KernelPlan::Packed packed) {
  packed_.push_back(ir::Var("packed", packed.program.outputs[0].dtype()));
  schedule_.plan.packed.push_back(std::move(packed));
  return packed_.back();
}

std::optional<Stage> PlanBuilder::StageOf(const Cluster::Member& member,
                                          const Blocking* blocking) const {
  if (ir::Product(member.tensor.shape()) == 0) return std::nullopt;
  const Expr body = Rewrite(member.body, [&](const Expr& e) {
    if (!e.is(ExprKind::kRead)) return e;
    const Home& home = homes_.at(te::Tensor::ReadBy(e));
    return loop::Load(home.buffer, home.Index(e.operands()));
  });
  const Home& home = homes_.at(member.tensor);
  const std::vector<Expr> position = home.position.value_or(ir::Vars(member.tensor.axes()));
  Stage stage = MakeStage(member.tensor.axes(), home.buffer, home.Index(position), body);
  for (size_t i = 0; home.position && i < position.size(); ++i)
    stage.exists = And(stage.exists, Lt(position[i], home.shape[i]));
  for (size_t i = 0; blocking && i < blocking->sizes.size(); ++i) {
    Restrict(stage, member.shared[i], blocking->tasks[i], blocking->sizes[i]);
  }
  Normalize(stage);
  return stage;
}

void PlanBuilder::AddStep(Nest nest, const Expr& flops, const Expr& thread, int threads) {
  const Expr scratch_bytes = thread ? 0 : ScratchBytes();
  loop::Function function = std::exchange(next_, {});
  function.name = absl::StrCat(name_, "_", schedule_.plan.steps.size());
  function.thread = thread;
  function.threads = threads;
  function.task = ir::Var("task");
  const ir::Shape extents = ir::Extents(nest.tasks);
  function.tasks = ir::Simplify(ir::Product(extents));
  function.body = Decompose(function.task, nest.tasks);
  loop::Append(function.body, std::move(nest.body));

  // The parameters are whatever the body turned out to use.
  std::vector<Expr> roots = loop::Expressions(function.body);
  for (const loop::Function::Scratch& scratch : function.scratch) roots.push_back(scratch.elements);
  for (const Expr& e : ir::PostOrder(roots)) {
    const auto holds = [&](const std::vector<Expr>& list) {
      return absl::c_linear_search(list, e);
    };
    if (e.is(ExprKind::kSymbol)) {
      function.symbols.push_back(e);
    } else if (e.is(ExprKind::kFail) && !absl::c_linear_search(function.failures, e.text())) {
      function.failures.push_back(e.text());
    } else if (e.is(ExprKind::kVar) && (holds(given_) || holds(packed_) || holds(temporaries_))) {
      function.buffers.push_back(e);
    }
  }
  step_buffers_.push_back(function.buffers);
  schedule_.plan.steps.push_back(
      {.kernel = {.symbol = function.name, .failures = function.failures, .threads = threads},
       .sizes = function.symbols,
       .tasks = function.tasks,
       .scratch_bytes = scratch_bytes,
       .flops = flops});
  schedule_.functions.push_back(std::move(function));
}

void PlanBuilder::AddCall(std::string name, std::span<const te::Tensor> tensors,
                          std::vector<Expr> sizes, const Expr& flops) {
  std::vector<Expr>& buffers = step_buffers_.emplace_back();
  for (const te::Tensor& tensor : tensors) buffers.push_back(BufferOf(tensor));
  schedule_.plan.steps.push_back({.kernel = {.symbol = std::move(name), .threads = 1},
                                  .sizes = std::move(sizes),
                                  .flops = flops});
}

Schedule PlanBuilder::Finish() && {
  std::vector<Expr> all = given_;
  for (const auto* run : {&packed_, &temporaries_}) all.insert(all.end(), run->begin(), run->end());
  for (size_t i = 0; i < step_buffers_.size(); ++i) {
    for (const Expr& buffer : step_buffers_[i]) {
      schedule_.plan.steps[i].buffers.push_back(
          static_cast<int>(std::ranges::find(all, buffer) - all.begin()));
    }
  }
  return std::move(schedule_);
}

}  // namespace heddle::schedule
