#pragma once

#include "targets/schedule/plan_builder.h"

namespace heddle::schedule {

// The parts of a scatter that works in place. Each row has one owner, which looks through all the
// keys and applies its own updates in order. So no two threads write one element, and the result is
// the same each time.
class Scatter {
 public:
  Scatter(const KernelRequest& request, const PlanBuilder& plan);

  const Expr& updates() const { return update_.extent; }
  const Expr& width() const { return width_; }
  // Applies one update.
  const Stage& row() const { return row_; }

  // Runs `body`, which computes `row`, for the updates of one owner. Their number is a power of
  // two.
  loop::Stmts ForEachUpdate(const Axis& owner, loop::Stmts body) const;

 private:
  Axis update_;
  Expr key_ = ir::Var("key");
  Expr key_load_;
  Expr rows_;
  Expr width_;
  Stage row_;
};

}  // namespace heddle::schedule
