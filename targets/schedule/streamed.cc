#include "targets/schedule/streamed.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "targets/schedule/skipping.h"
#include "targets/schedule/tile.h"

namespace heddle::schedule {
namespace {

using loop::Branch;
using loop::Sequence;
using loop::Stmts;

class StreamScheduler : StreamTask {
 public:
  StreamScheduler(const Cluster& cluster, const StreamOptions& options, PlanBuilder& plan)
      : StreamTask(*cluster.stream, options, plan), tensor_(cluster.last().tensor) {
    std::ranges::copy(stream.columns, std::back_inserter(row_and_columns_));
    sums_ = Scratch("sums", dtype_, row_and_columns_);
    // The weights stay as narrow as they are, for a matrix unit's sake.
    if (stream.unscaled != stream.e)
      weights_ = Scratch("weights", te::Uncast(stream.unscaled).dtype(), block_);
  }

  Nest Schedule() && {
    const Expr pass = ir::Var("pass");
    const Expr is_first = Eq(pass, 0);
    const Expr needed = ir::Var("needed", DType::kBool);
    const Expr start = ir::Var("start");
    const Axis turn = ir::MakeAxis("turn", keys.number.extent);
    const Expr later = start + turn.var;

    ExprMap tables;
    const Stmts tabulate = TabulateDiagonals(tables);
    const Stmts step = Sequence(
        {{loop::Let{keys.number.var, Select(Lt(later, turn.extent), later, later - turn.extent)},
          loop::Assign{{needed}, {ir::Bool(true)}}},
         tabulate,
         Branch(is_first, skipper_.Test(needed, peak_, tables)),
         Branch(needed, Sequence({Compute(scores_, block_, Substitute(Local(stream.score), tables)),
                                  Branch(is_first, WeighOnline(), WeighPlainly()), AddValues()}))});
    const Stmts one_pass = Sequence({Compute(sums_, row_and_columns_, Number(0)),
                                     Loops({&turn, 1}, step), Branch(is_first, Review())});
    return {Axes(), Sequence({Compute(peak_, row_, ir::Lowest(dtype_)),
                              Compute(total_, row_, Number(0)),
                              {loop::Let{start, skipper_.FirstBlock()},
                               loop::Assign{{unsettled_}, {ir::Bool(true)}},
                               loop::For{pass, 0, 2, Branch(unsettled_, one_pass)}},
                              StoreResults()})};
  }

 private:
  Expr Number(double value) const { return ir::Float(dtype_, value); }

  // One of the stream's expressions, where its exponential is `e`.
  Expr With(const Expr& x, const Expr& e = {}) const {
    return Substitute(x,
                      {{stream.peak, peak_}, {stream.total, total_}, {stream.e, e ? e : stream.e}});
  }

  // What is stored of a weight, which may yet be widened.
  Expr Stored(const Expr& weight, const Expr& e) const {
    return Cast(weights_.dtype(), With(te::Uncast(weight), e));
  }

  Expr OverKeys(ExprKind kind, const Expr& source, const Expr& initial) const {
    te::Combiner combiner = te::Combiner::Of(kind, dtype_);
    // This maximum may pass over NaN, and is quicker for that. The total shows that there was one.
    if (const Expr &a = combiner.lhs[0], &b = combiner.rhs[0]; kind == ExprKind::kMax)
      combiner.results = {Select(Lt(a, b), b, a)};
    return te::Reduction{std::move(combiner), {keys.axis}, {source}, ir::Bool(true), {initial}}
        .Component(0);
  }

  // A bias by relative position is costly, but has one value on each diagonal of a block. This
  // computes those, and adds to `tables` the load that stands for each such part of the score.
  Stmts TabulateDiagonals(ExprMap& tables) const {
    const Expr& row = stream.row.var;
    const Expr& key = stream.key.var;
    const auto is_costly = [](const Expr& x) {
      return x.is(ExprKind::kRead) || IsMathFunction(x.kind());
    };
    const auto is_diagonal = [&](const Expr& x) {
      return IsFloat(x.dtype()) && Contains(x, key) && !Contains(x, ExprKind::kReduce) &&
             std::ranges::any_of(ir::PostOrder(x), is_costly) &&
             ir::Simplify(Substitute(x, {{row, 0}, {key, key - row}})) == ir::Simplify(x);
    };
    Stmts block;
    Expr rest = stream.Mask();
    for (const Expr& part : ir::PostOrder(stream.score) | std::views::reverse) {
      if (!Contains(rest, part) || !is_diagonal(part) || IsGuarded(part, rest)) continue;
      rest = Substitute(rest, {{part, ir::Var("table", part.dtype())}});
      const Expr last = rows.axis.extent - 1;
      const Axis diagonal = ir::MakeAxis("diagonal", keys.axis.extent + last);
      const Expr table = plan.NewScratch("diagonals", part.dtype(), rows.size + keys.size);
      const Expr value =
          Substitute(part, {{row, rows.first + last}, {key, keys.first + diagonal.var}});
      loop::Append(block, Compute(loop::Load(table, diagonal.var), {diagonal}, value));
      tables[Local(part)] = loop::Load(table, keys.axis.var - rows.axis.var + last);
    }
    return block;
  }

  // Turns the scores into unscaled weights, against the new peaks.
  Stmts WeighOnline() const {
    const Expr next = Scratch("next_peak", dtype_, row_);
    const Block group(rows.axis, options.rows_at_once, rows.size);
    const ExprMap in_group = {{rows.axis.var, group.first + group.axis.var}};
    const auto compute = [&](const Expr& place, const std::vector<Axis>& axes, const Expr& value) {
      return Compute(Substitute(place, in_group), axes, Substitute(Local(value), in_group));
    };
    const std::vector<Axis> row = {group.axis};
    const std::vector<Axis> block = {group.axis, keys.axis};
    Stmts body =
        Sequence({compute(next, row, OverKeys(ExprKind::kMax, scores_, peak_)),
                  compute(decay_, row, options.exp(Reference(peak_) - Reference(next))),
                  compute(peak_, row, next),
                  compute(scores_, block, options.exp(scores_ - Reference(peak_))),
                  compute(total_, row, OverKeys(ExprKind::kAdd, scores_, total_ * decay_))});
    if (weights_ != scores_)
      loop::Append(body, compute(weights_, block, Stored(stream.unscaled, scores_)));
    return Loops({&group.number, 1}, std::move(body));
  }

  Stmts WeighPlainly() const {
    return Compute(weights_, block_, Stored(stream.weight, Exp(scores_ - peak_)));
  }

  Stmts AddValues() const {
    const Expr product = Cast(dtype_, weights_) * stream.value;
    return Compute(sums_, row_and_columns_, OverKeys(ExprKind::kAdd, product, sums_ * decay_));
  }

  // Ends the first pass. Unless all is finite, it gives the peaks and totals their plain values.
  Stmts Review() const {
    const Expr x = sums_ * With(stream.scale) + (peak_ + total_);
    const Expr zero_or_nan = Scratch("check", dtype_, {});
    const Expr is_masked = And(Eq(peak_, ir::Lowest(dtype_)), Lt(0, stream.key.extent));
    const Stmts settle = Sequence({Compute(peak_, row_, Select(Eq(total_, total_), peak_, total_)),
                                   Compute(total_, row_, Select(is_masked, Number(NAN), total_)),
                                   Compute(decay_, row_, Number(1))});
    return Sequence({Compute(zero_or_nan, {}, te::Sum(x * Number(0), row_and_columns_)),
                     {loop::Assign{{unsettled_}, {Ne(zero_or_nan, Number(0))}}},
                     Branch(unsettled_, settle)});
  }

  Stmts StoreResults() const {
    std::vector<Expr> position;
    for (const Expr& index : stream.position) position.push_back(Local(index));
    const Expr sum = sums_ * Select(unsettled_, Number(1), stream.scale);
    Stage stage = plan.StageOf(tensor_, row_and_columns_, position,
                               Local(With(Substitute(stream.result, {{stream.sum, sum}}))));
    Normalize(stage);
    return Run(std::move(stage));
  }

  const te::Tensor& tensor_;
  const Skipper skipper_{*this};
  const DType dtype_ = stream.sum.dtype();
  const std::vector<Axis> row_ = {rows.axis};
  const std::vector<Axis> block_ = {rows.axis, keys.axis};
  std::vector<Axis> row_and_columns_ = row_;
  const Expr unsettled_ = ir::Var("unsettled", DType::kBool);  // Whether to take a plain pass.

  // Loads from scratch memory. The scores give way to their exponentials.
  const Expr scores_ = Scratch("scores", dtype_, block_);
  Expr weights_ = scores_;
  Expr sums_;
  const Expr peak_ = Scratch("peak", dtype_, row_);
  const Expr total_ = Scratch("total", dtype_, row_);
  const Expr decay_ = Scratch("decay", dtype_, row_);  // By which this block rescales the sums.
};

}  // namespace

Nest ScheduleStream(const Cluster& cluster, const StreamOptions& options, PlanBuilder& plan) {
  plan.StoreWhole(cluster.last().tensor);
  return StreamScheduler(cluster, options, plan).Schedule();
}

}  // namespace heddle::schedule
