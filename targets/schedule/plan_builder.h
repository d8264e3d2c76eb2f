#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "ir/kernel/cluster.h"
#include "ir/kernel/loop.h"
#include "ir/kernel/stage.h"
#include "plugins/target.h"

namespace heddle::schedule {

// What a schedule gives for a stage: `body` runs at each point of `tasks`, in any order.
struct Nest {
  std::vector<Axis> tasks;
  loop::Stmts body;
};

// How a cluster divides into tasks. Each takes one point of every shared axis but the last, and a
// block of that.
struct Blocking {
  Blocking(const Cluster& cluster, int64_t block_size);

  std::vector<int64_t> sizes;  // By shared axis.
  std::vector<Axis> tasks;
};

struct Schedule {
  KernelPlan plan;
  std::vector<loop::Function> functions;  // One per step of the plan that needs code.
};

// Keeps track of where the tensors of one request are stored, and gathers the steps that compute
// them. It is a value, so a schedule can try something on a copy.
class PlanBuilder {
 public:
  // The names of the functions start with `name`. If `plain_mma`, each Mma in them is replaced by
  // its meaning in plain loops.
  PlanBuilder(const KernelRequest& request, std::string name, bool plain_mma = false);

  // The inputs that are known when compiling.
  const absl::flat_hash_set<te::Tensor>& constants() const { return constants_; }
  const Expr& BufferOf(const te::Tensor& tensor) const { return homes_.at(tensor).buffer; }

  // Which of those a buffer holds, if any, and how many elements that has.
  struct Constant {
    int input;
    int64_t size;
  };
  std::optional<Constant> ConstantIn(const Expr& buffer) const;

  // Whether `tensor` would be all that its buffer holds.
  bool IsDense(const te::Tensor& tensor) const;

  // Gives `tensor` a temporary buffer, unless it has a place already. Given a type, that holds its
  // elements rounded to it.
  void StoreWhole(const te::Tensor& tensor, std::optional<DType> rounded = std::nullopt);
  // Gives `tensor` a temporary buffer in place of the one that it has.
  void Move(const te::Tensor& tensor) {
    homes_.erase(tensor);
    StoreWhole(tensor);
  }
  // Stores each element of `tensor`, which nothing reads, at `position` in `whole` instead, unless
  // that lies past its end. `position` is in terms of the tensor's axes.
  void StoreWithin(const te::Tensor& tensor, const te::Tensor& whole, std::vector<Expr> position);
  // Gives a cluster's member its place. Unless it must be stored whole, only the running task's
  // block is kept, where no member that is still to be read is. That is in scratch memory, or else
  // in part number `slot` of a temporary buffer.
  void StoreMember(const Cluster& cluster, const Cluster::Member& member, const Blocking& blocking,
                   const std::optional<Axis>& slot = std::nullopt);
  // Returns a buffer through which steps may pass values.
  Expr NewTemporary(std::string name, DType dtype, const Expr& elements);
  // Returns a scratch buffer of the next step.
  Expr NewScratch(std::string name, DType dtype, const Expr& elements);
  bool IsScratch(const Expr& buffer) const;
  Expr ScratchBytes() const { return ir::Simplify(next_.ScratchOffset(next_.scratch.size())); }
  // Returns the buffer of a packed constant.
  Expr AddPacked(KernelPlan::Packed packed);

  // Turns the reads within `e` into loads.
  Expr Loads(const Expr& e) const;
  // The stage that stores `body` as the element of `tensor` at `indices`, for each point of `axes`.
  Stage StageOf(const te::Tensor& tensor, std::vector<Axis> axes, const std::vector<Expr>& indices,
                const Expr& body) const;
  // The normalised stage that computes `member`, or only a task's block of it. There is none if the
  // tensor is empty.
  std::optional<Stage> StageOf(const Cluster::Member& member,
                               const Blocking* blocking = nullptr) const;

  // Adds a step that runs `nest`. On a GPU, each task has `threads` values of `thread`.
  void AddStep(Nest nest, const Expr& flops, const Expr& thread = {}, int threads = 0);
  // Adds a step whose code the driver has.
  void AddCall(std::string name, std::span<const te::Tensor> tensors, std::vector<Expr> sizes,
               const Expr& flops);

  // Later stages have these values in place of some sizes.
  void set_known_sizes(ExprMap sizes) { known_sizes_ = std::move(sizes); }
  // Later steps have no tasks unless this holds.
  void set_condition(Expr condition) { condition_ = std::move(condition); }
  // Goes ahead of the names of later functions.
  void set_prefix(std::string_view prefix) { prefix_ = prefix; }

  Schedule Finish() &&;

 private:
  struct Home {
    Expr buffer;
    View view;
    bool is_dense = true;
  };
  // A place in another tensor.
  struct Lodging {
    te::Tensor whole;
    std::vector<Expr> position;
  };

  std::string prefix_;
  std::string name_;
  ExprMap known_sizes_;
  Expr condition_ = ir::Bool(true);
  bool plain_mma_;
  absl::flat_hash_set<te::Tensor> constants_;
  absl::flat_hash_map<Expr, Constant> constant_buffers_;
  absl::flat_hash_map<te::Tensor, Home> homes_;
  absl::flat_hash_map<te::Tensor, Lodging> lodgings_;
  std::vector<Expr> given_;  // The three runs of the plan's buffers.
  std::vector<Expr> packed_;
  std::vector<Expr> temporaries_;
  std::vector<std::vector<Expr>> step_buffers_;
  loop::Function next_;
  Schedule schedule_;
};

}  // namespace heddle::schedule
