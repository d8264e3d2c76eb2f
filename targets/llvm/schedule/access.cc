#include "targets/llvm/schedule/access.h"

#include <algorithm>
#include <cstdlib>
#include <ranges>

#include "targets/schedule/vectorize.h"

namespace heddle::cpu {

double StoreCost(const Expr& index, const Expr& var, int lanes) {
  const std::optional<Expr> stride = ir::Stride(index, var);
  if (stride == 0 || stride == 1) return 1;
  if (stride) return stride->is(ExprKind::kSelect) ? 2 : lanes;
  absl::flat_hash_set<Expr> elements;
  for (int lane = 0; lane < lanes && std::ssize(elements) <= kMostBlendedLoads; ++lane)
    elements.insert(Substitute(index, {{var, lane}}));
  return std::ssize(elements) <= kMostBlendedLoads ? static_cast<double>(elements.size()) : lanes;
}

double LoadCost(const Expr& load, const Expr& var, int lanes) {
  const int64_t stride = ir::Stride(IndexOf(load), var).value_or(0).AsInt().value_or(0);
  if (stride == 0 || stride == 1 || stride < -Machine::kLongestShuffledStride ||
      stride > Machine::kLongestShuffledStride)
    return StoreCost(IndexOf(load), var, lanes);
  return std::min<double>(static_cast<double>(std::abs(stride)) + 1, lanes);
}

bool IsGather(const Expr& load, const Expr& var, int lanes) {
  return !ir::Stride(IndexOf(load), var) && LoadCost(load, var, lanes) >= lanes;
}

std::optional<Axis> SweepAxis(const Stage& stage, const Expr& var, int lanes) {
  constexpr int64_t kShortestSweep = 4;
  std::vector<Expr> offsets;
  for (const Expr& load : LoadsOf(stage.HotExpressions())) {
    if (IsGather(load, var, lanes)) offsets.push_back(TermsIn(IndexOf(load), var));
  }
  // A loop over the reduction would be the innermost.
  constexpr int64_t kMostUnrolled = 7;
  if (offsets.empty() || stage.reduction_axes().size() > 1 ||
      stage.Depth().AsInt().value_or(INT64_MAX) > kMostUnrolled)
    return std::nullopt;
  for (const Axis& axis : std::views::reverse(stage.axes)) {
    const auto varies = [&](const Expr& offset) { return Contains(offset, axis.var); };
    if (axis.var != var && ir::Estimate(axis.extent) >= kShortestSweep &&
        std::ranges::none_of(offsets, varies))
      return axis;
  }
  return std::nullopt;
}

std::optional<Interior> InteriorOf(const Stage& stage, const Strip& strip, const Expr& swept) {
  if (!strip.axis || strip.count || stage.reduction) return std::nullopt;
  const Axis lane = ir::MakeAxis("lane", strip.vectors * strip.lanes);
  ExprMap passed;
  Expr condition = ir::Bool(true);
  for (const Expr& load : LoadsOf({&stage.value, 1})) {
    for (const Expr& choice : Collect(IndexOf(load), ExprKind::kSelect)) {
      for (const Expr& test : Conjuncts(choice.operand(0))) {
        if (!Contains(test, strip.axis) || (swept && Contains(test, swept))) continue;
        const std::optional<Expr> holds =
            HoldsThroughout(Substitute(test, {{strip.axis, strip.first + lane.var}}), {&lane, 1});
        if (holds && passed.emplace(test, ir::Bool(true)).second)
          condition = And(condition, *holds);
      }
    }
  }
  if (passed.empty()) return std::nullopt;
  Interior interior = {stage, condition};
  interior.stage.Substitute(passed);
  return interior;
}

std::vector<Expr> TurnedLoads(const Stage& stage, const Expr& row, const Expr& column, int lanes) {
  std::vector<Expr> loads = LoadsOf({&stage.value, 1});
  std::erase_if(loads, [&](const Expr& load) {
    return stage.reduction || stage.exists != ir::Bool(true) || IndexOf(load).node().touches_data ||
           IsGuarded(load, stage.value) || LoadCost(load, column, lanes) < lanes ||
           ir::Stride(IndexOf(load), row) != 1;
  });
  return loads;
}

std::optional<loop::Stmts> TurnSquare(const Stage& stage, const Expr& row, const Expr& first,
                                      const Strip& strip, ir::Simplifier ranges) {
  const int side = strip.lanes;
  ExprMap turned;
  loop::Assign turn;
  std::vector<ExprMap> vectors(side);
  for (const Expr& load : TurnedLoads(stage, row, strip.axis, side)) {
    const Expr element = turned[load] = ir::Var("element", load.dtype());
    std::vector<Expr> columns;
    for (int i = 0; i < side; ++i) {
      const Expr column = strip.first + (strip.count ? Min(i, strip.count - 1) : i);
      const Expr index =
          ranges.Simplify(Substitute(IndexOf(load), {{row, first}, {strip.axis, column}}));
      columns.push_back(loop::Load(BufferOf(load), loop::Ramp(index, 1, side)));
    }
    for (int i = 0; const Expr& value : Transposed(std::move(columns))) {
      vectors[i++][element] = turn.vars.emplace_back(ir::Var("turned", load.dtype(), side));
      turn.values.push_back(value);
    }
  }
  if (turned.empty()) return std::nullopt;

  Stage rest = stage;
  rest.value = Substitute(rest.value, turned);
  std::vector<ExprMap> rows(side);
  for (int i = 0; i < side; ++i) rows[i][row] = first + i;
  return loop::Sequence({{std::move(turn)}, Tile(rest, rows, strip, ranges).Finish(vectors)});
}

}  // namespace heddle::cpu
