#include "targets/schedule/skipping.h"

#include <algorithm>
#include <utility>

#include "targets/schedule/tile.h"

namespace heddle::schedule {
namespace {

// Whether exp(score - peak) is zero, with room for the rounding of bounds.
Expr Vanishes(const Expr& score, const Expr& peak) {
  return Lt(score - StreamTask::Reference(peak),
            ir::Float(score.dtype(), score.dtype() == DType::kF64 ? -800 : -120));
}

}  // namespace

Skipper::Skipper(const StreamTask& task)
    : task_(task), lowest_peak_(ir::Var("lowest_peak", task.stream.sum.dtype())) {
  const Stream& s = task.stream;
  // Anything that multiplies the exponentials might not be finite.
  if (HasSeveralBlocks() == ir::Bool(false) || !Contains(s.Mask(), s.key.var) ||
      Contains(s.unscaled, s.key.var))
    return;
  BlockBounds bounds({task.rows.axis, task.keys.axis});
  const std::optional<BlockBounds::Interval> score = bounds.Of(task.Local(s.score));
  if (!score) return;
  const Expr largest_value = bounds.Magnitude(task.Local(s.value), s.columns);
  is_void_ =
      And(Vanishes(score->high, lowest_peak_), Lt(largest_value, ir::Highest(s.sum.dtype())));
  measures_ = bounds.MeasuresIn(is_void_);
  // A mask that varies with the row is likely to rule out many blocks. One that does not often
  // rules out none, and then nothing need be measured.
  if (Contains(s.Mask(), s.row.var)) MeasureAhead();
}

// Takes the measures that several tasks would need in steps of their own.
void Skipper::MeasureAhead() {
  std::vector<Axis> all = task_.Axes();
  all.push_back(task_.keys.number);
  std::erase_if(all, [](const Axis& axis) { return axis.extent == 1; });
  std::vector<std::pair<std::vector<Axis>, std::vector<Stage>>> steps;
  std::erase_if(measures_, [&](const BlockBounds::Measure& measure) {
    const std::vector<Axis> axes = AxesIn(measure.reduction, all);
    const auto has = [&](const Block& block) {
      return Contains(measure.reduction, block.number.var);
    };
    // A table of all pairs of blocks is only for a mask that is stored, and so is larger still.
    const bool is_square = has(task_.rows) && has(task_.keys);
    const auto is_read = [&](const Expr& load) {
      return Contains(load, task_.rows.number.var) && Contains(load, task_.keys.number.var) &&
             !IndexOf(load).node().touches_data;
    };
    if (axes.size() == all.size() ||
        (is_square && std::ranges::none_of(LoadsOf({&measure.reduction, 1}), is_read))) {
      return false;
    }
    const ir::Shape shape = ir::Extents(axes);
    const Expr place =
        loop::Load(task_.plan.NewTemporary("extremes", measure.var.dtype(), ir::Product(shape)),
                   ir::FlattenIndex(ir::Vars(axes), shape));
    is_void_ = Substitute(is_void_, {{measure.var, place}});
    if (steps.empty() || ir::Vars(steps.back().first) != ir::Vars(axes))
      steps.emplace_back().first = axes;
    steps.back().second.push_back(task_.StageOf(place, {}, measure.reduction));
    return true;
  });
  for (auto& [tasks, stages] : steps) {
    tasks.insert(tasks.begin(), ir::MakeAxis("case", Select(HasSeveralBlocks(), 1, 0)));
    task_.options.add_step(std::move(tasks), std::move(stages));
  }
}

Expr Skipper::Mask(const Expr& row, const Expr& key) const {
  const Stream& s = task_.stream;
  return task_.plan.Loads(Substitute(s.Mask(), {{s.row.var, row}, {s.key.var, key}}));
}

// It is the first, unless the rows' own keys are more promising, as under a window or left padding.
Expr Skipper::FirstBlock() const {
  if (!is_void_) return 0;
  const Expr& row = task_.rows.first;
  const Expr& keys = task_.stream.key.extent;
  const Expr own = Clamp(row + keys - task_.stream.row.extent, 0, keys - 1);
  const Expr is_better = Lt(Mask(row, 0), Mask(row, own));
  return Scalar(If(HasSeveralBlocks(), Select(is_better, FloorDiv(own, task_.keys.size), 0), 0));
}

loop::Stmts Skipper::Test(const Expr& needed, const Expr& peak, const ExprMap& tables) const {
  if (!is_void_) return {};
  const Axis& row = task_.rows.axis;
  std::vector<BlockBounds::Measure> measures = measures_;
  measures.push_back({lowest_peak_, te::Reduce(ExprKind::kMin, peak, {row})});
  loop::Stmts proof;
  Expr is_void = is_void_;
  for (const auto& [var, reduction] : measures) {
    const Expr place = task_.Scratch("extreme", var.dtype(), {});
    loop::Append(proof, task_.Compute(place, {}, Substitute(reduction, tables)));
    is_void = Substitute(is_void, {{var, place}});
  }
  proof.emplace_back(loop::Assign{{needed}, {Scalar(Not(is_void))}});
  loop::Append(proof, task_.options.barrier);

  // One corner tells whether the proof is worth trying.
  const Expr last = row.extent - 1;
  const Expr corner = Vanishes(Mask(task_.rows.first + last, task_.keys.first),
                               Substitute(peak, {{row.var, last}}));
  return loop::Branch(And(HasSeveralBlocks(), Scalar(corner)), std::move(proof));
}

}  // namespace heddle::schedule
