#pragma once

#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "ir/kernel/stage.h"
#include "passes/cpu/machine.h"
#include "targets/schedule/plan_builder.h"

namespace heddle::cpu {

// The schedules are written in these terms.
using namespace schedule;  // NOLINT(google-build-using-namespace)

// The memory that the schedules of one request may draw on, beyond the buffers that they are given.
class Workspace {
 public:
  Workspace(const KernelRequest& request, const Machine& machine, PlanBuilder& plan);

  const Machine& machine() const { return machine_; }

  Facts FactsOf(const Expr& buffer) const;
  // Whether `e` is known never to be an infinity or NaN.
  bool IsFinite(const Expr& e) const;
  // Whether `load` reads a constant, at a place that only `axes` decide, all of them static.
  bool CanPack(const Expr& load, std::span<const Axis> axes) const;
  // Returns a load of `value`, which reads one constant, from a table that is laid out in the order
  // of those `axes` that it depends on. Points that fall outside the constant read as zero.
  Expr Pack(const Expr& value, std::span<const Axis> axes);

  // Returns a buffer that is private to the running task.
  Expr NewScratch(std::string name, DType dtype, const Expr& elements) {
    return plan_.NewScratch(std::move(name), dtype, elements);
  }
  bool IsScratch(const Expr& buffer) const { return plan_.IsScratch(buffer); }

 private:
  Machine machine_;
  PlanBuilder& plan_;
  absl::flat_hash_map<Expr, Facts> facts_;  // By buffer.
};

}  // namespace heddle::cpu
