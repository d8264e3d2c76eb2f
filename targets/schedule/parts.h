#pragma once

#include <array>

#include "targets/schedule/plan_builder.h"

namespace heddle::schedule {

// Makes two stages of a reduction. The first leaves a result for each `part` in a temporary buffer,
// and the caller is to restrict its terms to that part. The second combines those results.
inline std::array<Stage, 2> SplitIntoParts(const Stage& stage, const Axis& part,
                                           PlanBuilder& plan) {
  Stage first = stage;
  first.axes.insert(first.axes.begin(), part);
  first.buffer =
      plan.NewTemporary("parts", stage.reduced.dtype(), ir::Product(ir::Extents(first.axes)));
  first.index = ir::FlattenIndex(ir::Vars(first.axes), ir::Extents(first.axes));
  first.value = stage.reduced;
  first.reduction->initial = {};

  Stage second = stage;
  second.reduction->axes = {part};
  second.reduction->sources = {loop::Load(first.buffer, first.index)};
  second.reduction->condition = ir::Bool(true);
  return {std::move(first), std::move(second)};
}

}  // namespace heddle::schedule
