#include "targets/schedule/scatter.h"

#include <utility>

#include "targets/schedule/tile.h"

namespace heddle::schedule {

Scatter::Scatter(const KernelRequest& request, const PlanBuilder& plan) {
  const te::Tensor& keys = request.program.inputs[1];
  const te::Tensor& updates = request.program.inputs[2];
  const te::Tensor& result = request.program.outputs[0];
  update_ = ir::MakeAxis("update", keys.shape()[0]);
  key_load_ = plan.Loads(keys({update_.var}));
  rows_ = result.shape()[0];
  width_ = result.shape()[1];

  const Axis column = ir::MakeAxis("column", width_);
  Expr value = updates({update_.var, column.var});
  if (const std::optional<ExprKind> combiner = request.scatter->combiner)
    value = Make(*combiner, {result({key_, column.var}), value});
  row_ = plan.StageOf(result, {column}, {key_, column.var}, value);
}

loop::Stmts Scatter::ForEachUpdate(const Axis& owner, loop::Stmts body) const {
  const Expr is_own =
      owner.extent == 1 ? ir::Bool(true) : Eq(And(key_, owner.extent - 1), owner.var);
  loop::Stmts step = {loop::Let{key_, key_load_}};
  loop::Append(step, loop::Branch(And(InRange(key_, rows_), is_own), std::move(body)));
  return Loops({&update_, 1}, std::move(step));
}

}  // namespace heddle::schedule
