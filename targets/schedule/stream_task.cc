#include "targets/schedule/stream_task.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace heddle::schedule {

Block::Block(const Axis& whole, int64_t most, int64_t bound)
    : size(std::clamp<int64_t>(whole.extent.AsInt().value_or(bound), 1, most)),
      number(bound <= most ? ir::MakeAxis("block", 1) : BlocksOf(whole.extent, size)) {
  ir::Simplifier ranges({&number, 1});
  first = ranges.Simplify(number.var * size);
  const Expr count = Min(size, whole.extent - first);
  axis = ir::MakeAxis(whole.var.text(), ranges.CanProve(Eq(count, size)) ? size : count);
}

StreamTask::StreamTask(const Stream& stream, const StreamOptions& options, PlanBuilder& plan)
    : stream(stream),
      options(options),
      plan(plan),
      rows(stream.row, options.rows),
      keys(stream.key, options.keys) {
  // After a task's last block comes the next task's first.
  const Expr wraps = Eq(keys.number.var, keys.number.extent - 1);
  next_[keys.number.var] = Select(wraps, 0, keys.number.var + 1);
  if (stream.batch.empty()) return;
  const Expr moves_on = And(wraps, Eq(rows.number.var, rows.number.extent - 1));
  next_[stream.batch.back().var] = stream.batch.back().var + Select(moves_on, 1, 0);
}

std::vector<Axis> StreamTask::Axes() const {
  std::vector<Axis> axes = stream.batch;
  axes.push_back(rows.number);
  return axes;
}

Expr StreamTask::Local(const Expr& e) const {
  return plan.Loads(Substitute(e, {{stream.row.var, rows.first + rows.axis.var},
                                   {stream.key.var, keys.first + keys.axis.var}}));
}

Expr StreamTask::Scratch(const char* name, DType dtype, const std::vector<Axis>& axes) const {
  ir::Shape shape;
  for (const Axis& axis : axes) {
    shape.push_back(axis.var == rows.axis.var   ? rows.size
                    : axis.var == keys.axis.var ? keys.size
                                                : axis.extent);
  }
  return loop::Load(plan.NewScratch(name, dtype, ir::Product(shape)),
                    ir::FlattenIndex(ir::Vars(axes), shape));
}

Stage StreamTask::StageOf(const Expr& place, const std::vector<Axis>& axes,
                          const Expr& value) const {
  Stage stage = MakeStage(axes, BufferOf(place), IndexOf(place), Local(value));
  Normalize(stage);
  return stage;
}

loop::Stmts StreamTask::Run(Stage stage) const {
  return loop::Sequence({options.compute(std::move(stage), next_), options.barrier});
}

Expr StreamTask::Reference(const Expr& peak) {
  return Max(peak, ir::Float(peak.dtype(), peak.dtype() == DType::kF64
                                               ? std::numeric_limits<double>::lowest()
                                               : std::numeric_limits<float>::lowest()));
}

}  // namespace heddle::schedule
