#include "targets/schedule/plan_builder.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "glog/logging.h"
#include "ir/kernel/verify_kernel.h"
#include "ir/text/kernel_printer.h"
#include "targets/schedule/plain_mma.h"
#include "targets/schedule/tile.h"

namespace heddle::schedule {

Blocking::Blocking(const Cluster& cluster, int64_t block_size)
    : sizes(cluster.last().shared.size(), 1) {
  sizes.back() = block_size;
  for (const int dim : cluster.last().shared) {
    tasks.push_back(BlocksOf(cluster.last().tensor.shape()[dim], sizes[tasks.size()]));
  }
}

PlanBuilder::PlanBuilder(const KernelRequest& request, std::string name, bool plain_mma)
    : name_(std::move(name)), plain_mma_(plain_mma) {
  const auto give = [&](const te::Tensor& tensor) {
    const std::optional<View> view =
        request.views.empty() ? std::nullopt : request.views[given_.size()];
    homes_[tensor] = {given_.emplace_back(ir::Var(tensor.name(), tensor.dtype())),
                      view.value_or(View::RowMajor(tensor.shape())), !view};
  };
  for (const te::Tensor& input : request.program.inputs) {
    const int index = static_cast<int>(given_.size());
    give(input);
    if (!request.constant[index]) continue;
    constants_.insert(input);
    constant_buffers_[given_.back()] = {index, ir::Estimate(ir::Product(input.shape()))};
  }
  for (const te::Tensor& output : request.program.outputs) give(output);
}

std::optional<PlanBuilder::Constant> PlanBuilder::ConstantIn(const Expr& buffer) const {
  const auto found = constant_buffers_.find(buffer);
  return found == constant_buffers_.end() ? std::nullopt : std::optional(found->second);
}

bool PlanBuilder::IsDense(const te::Tensor& tensor) const {
  const auto home = homes_.find(tensor);
  return home == homes_.end() || home->second.is_dense;
}

Expr PlanBuilder::NewTemporary(std::string name, DType dtype, const Expr& elements) {
  schedule_.plan.temporaries.push_back(ir::Simplify(elements * ByteSize(dtype, 1)));
  return temporaries_.emplace_back(ir::Var(std::move(name), dtype));
}

void PlanBuilder::StoreWhole(const te::Tensor& tensor, std::optional<DType> rounded) {
  if (homes_.contains(tensor) || lodgings_.contains(tensor)) return;
  homes_[tensor] = {
      NewTemporary(tensor.name(), rounded.value_or(tensor.dtype()), ir::Product(tensor.shape())),
      View::RowMajor(tensor.shape())};
}

void PlanBuilder::StoreWithin(const te::Tensor& tensor, const te::Tensor& whole,
                              std::vector<Expr> position) {
  lodgings_[tensor] = {whole, std::move(position)};
}

void PlanBuilder::StoreMember(const Cluster& cluster, const Cluster::Member& member,
                              const Blocking& blocking, const std::optional<Axis>& slot) {
  if (member.is_stored) return StoreWhole(member.tensor);
  ir::Shape shape = member.tensor.shape();
  std::vector<Expr> origin(shape.size(), 0);
  for (size_t i = 0; i < blocking.sizes.size(); ++i) {
    const Axis& task = blocking.tasks[i];
    shape[member.shared[i]] = blocking.sizes[i];
    origin[member.shared[i]] = task.extent == 1 ? 0 : task.var * blocking.sizes[i];
  }
  const Expr elements = ir::Simplify(ir::Product(shape));
  Home home = {.view = View::RowMajor(shape), .is_dense = false};
  home.view.offset = (slot ? slot->var * elements : 0) - home.view.Position(origin);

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
    return !other.is_stored && !live.contains(BufferOf(other.tensor)) &&
           other.tensor.shape() == member.tensor.shape() && other.shared == member.shared &&
           other.tensor.dtype() == member.tensor.dtype();
  });
  home.buffer =
      free != earlier.end() ? BufferOf(free->tensor)
      : slot ? NewTemporary(member.tensor.name(), member.tensor.dtype(), slot->extent * elements)
             : NewScratch(member.tensor.name(), member.tensor.dtype(), elements);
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

Expr PlanBuilder::Loads(const Expr& root) const {
  return Rewrite(root, [&](const Expr& e) {
    if (!e.is(ExprKind::kRead)) return e;
    const Home& home = homes_.at(te::Tensor::ReadBy(e));
    return Cast(e.dtype(), loop::Load(home.buffer, home.view.Position(e.operands())));
  });
}

Stage PlanBuilder::StageOf(const te::Tensor& tensor, std::vector<Axis> axes,
                           const std::vector<Expr>& indices, const Expr& body) const {
  const auto lodging = lodgings_.find(tensor);
  if (lodging == lodgings_.end()) {
    const Home& home = homes_.at(tensor);
    return MakeStage(std::move(axes), home.buffer, home.view.Position(indices),
                     Cast(home.buffer.dtype(), Loads(body)));
  }
  auto [whole, position] = lodging->second;
  ExprMap point;
  for (size_t i = 0; i < indices.size(); ++i) point[tensor.axes()[i].var] = indices[i];
  for (Expr& index : position) index = Substitute(index, point);
  Stage stage = StageOf(whole, std::move(axes), position, body);
  for (size_t i = 0; i < position.size(); ++i)
    stage.exists = And(stage.exists, Lt(position[i], whole.shape()[i]));
  return stage;
}

std::optional<Stage> PlanBuilder::StageOf(const Cluster::Member& member,
                                          const Blocking* blocking) const {
  const te::Tensor& tensor = member.tensor;
  if (ir::Product(tensor.shape()) == 0) return std::nullopt;
  Stage stage = StageOf(tensor, tensor.axes(), ir::Vars(tensor.axes()), member.body);
  for (size_t i = 0; blocking && i < blocking->sizes.size(); ++i) {
    Restrict(stage, member.shared[i], blocking->tasks[i], blocking->sizes[i]);
  }
  if (!known_sizes_.empty()) stage.Substitute(known_sizes_);
  Normalize(stage);
  return stage;
}

void PlanBuilder::AddStep(Nest nest, const Expr& flops, const Expr& thread, int threads) {
  loop::Function function = std::exchange(next_, {});
  function.name = absl::StrCat(prefix_, name_, "_", schedule_.plan.steps.size());
  function.thread = thread;
  function.threads = threads;
  function.task = ir::Var("task");
  if (condition_ != ir::Bool(true))
    nest.tasks.insert(nest.tasks.begin(), ir::MakeAxis("case", Select(condition_, 1, 0)));
  const ir::Shape extents = ir::Extents(nest.tasks);
  function.tasks = ir::Simplify(ir::Product(extents));
  function.body = Decompose(function.task, nest.tasks);
  loop::Append(function.body, std::move(nest.body));

  if (plain_mma_) UsePlainMma(function);
  const Expr scratch_bytes =
      thread ? 0 : ir::Simplify(function.ScratchOffset(function.scratch.size()));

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
  const absl::Status valid = loop::Verify(function);
  CHECK(valid.ok()) << valid.message();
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
  schedule_.plan.print = [functions = schedule_.functions] {
    std::string text;
    for (const loop::Function& function : functions) text += loop::ToString(function);
    return text;
  };
  return std::move(schedule_);
}

}  // namespace heddle::schedule
