#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "targets/gpu/gpu.h"
#include "targets/schedule/plan_builder.h"

namespace heddle::gpu {

// The schedules are written in these terms.
using namespace schedule;  // NOLINT(google-build-using-namespace)

// The threads of every block.
inline constexpr int kThreads = 256;

bool Has(const Hardware& hardware, std::string_view feature);
// The matrix units that `hardware` has, the fastest first.
std::vector<const loop::MatrixUnit*> UnitsOf(const Hardware& hardware);

// The most shared memory that a schedule may give a block.
int64_t SharedBudget(const Hardware& hardware);

// The block of threads that a stage is scheduled on. A schedule's tasks are either the blocks of a
// grid or, within a cluster, the turns of a loop that all threads take together. So every thread
// must reach every barrier, whether or not it has an element to compute.
class ThreadBlock {
 public:
  ThreadBlock(const Hardware& hardware, PlanBuilder& plan, bool in_cluster, bool may_pack = false)
      : hardware_(hardware), plan_(plan), in_cluster_(in_cluster), may_pack_(may_pack) {}

  const Hardware& hardware() const { return hardware_; }
  PlanBuilder& plan() { return plan_; }
  bool may_pack() const { return may_pack_; }  // Whether weights may be stored in another order.
  const Axis& thread() const { return thread_; }
  bool in_cluster() const { return in_cluster_; }

  // Returns shared memory for use within one stage. Later stages get the same under the same name.
  Expr Shared(const std::string& name, DType dtype, int64_t elements) {
    Expr& buffer = shared_[{name, dtype, elements}];
    if (!buffer) buffer = plan_.NewScratch(name, dtype, elements);
    return buffer;
  }

 private:
  const Hardware& hardware_;
  PlanBuilder& plan_;
  bool in_cluster_;
  bool may_pack_;
  Axis thread_ = ir::MakeAxis("thread", kThreads);
  std::map<std::tuple<std::string, DType, int64_t>, Expr> shared_;
};

// The schedules, of which the first that takes a stage is best.

// Takes a sum of products that has rows and columns: matmul, and convolution with no im2col buffer.
// A block stages slices of both operands in shared memory, and each thread holds a register tile.
// A matrix unit does the multiplying, if there is one for the types that the operands are stored
// in.
std::optional<Nest> ScheduleContraction(const Stage& stage, ThreadBlock& block);

// A contraction as it is when only the run shows that it has too few rows to fill a tile.
struct FewRows {
  Expr condition;
  Stage stage;  // The same where `condition` holds, with extents that are estimated to suit.
};
std::optional<FewRows> FindFewRows(const Stage& stage);

// Takes a reduction that is long, or has too few results to occupy the device. Each result has a
// group of threads, which combine their parts by exchanges within a warp and then shared memory.
std::optional<Nest> ScheduleGroupReduction(const Stage& stage, ThreadBlock& block);

// A reduction with too few results to occupy the device, as two stages. The first leaves partial
// results of parts of it in a temporary buffer. `blocks` is how many the stage would have.
std::optional<std::array<Stage, 2>> SplitReduction(const Stage& stage, const Expr& blocks,
                                                   const Hardware& hardware, PlanBuilder& plan);

// Takes anything. Each thread computes one element, or a vector of four, and reduces serially.
// Neighbouring threads store neighbouring elements.
Nest SchedulePointwise(const Stage& stage, ThreadBlock& block);

}  // namespace heddle::gpu
