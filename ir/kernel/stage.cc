#include "ir/kernel/stage.h"

#include <algorithm>
#include <cstdlib>

#include "ir/analysis/polynomial.h"

namespace heddle::schedule {
namespace {

std::vector<Expr> AllNodes(Stage stage) {
  std::vector<Expr> roots;
  stage.Transform([&](const Expr& e) { return roots.emplace_back(e); });
  return ir::PostOrder(roots);
}

bool IsDivision(const Expr& e) { return e.is(ExprKind::kFloorDiv) || e.is(ExprKind::kFloorMod); }

// Selects the stage's own axes, or its reduction's.
using AxisList = std::vector<Axis>& (*)(Stage&);
std::vector<Axis>& OwnAxes(Stage& stage) { return stage.axes; }
std::vector<Axis>& ReducedAxes(Stage& stage) { return stage.reduction->axes; }

void DropUnitAxes(Stage& stage, AxisList list) {
  ExprMap zeros;
  std::erase_if(list(stage), [&](const Axis& axis) {
    return axis.extent == 1 && zeros.emplace(axis.var, 0).second;
  });
  stage.Substitute(zeros);
}

// i // 64 and i % 64 for i < 768  =>  outer and inner, for outer < 12 and inner < 64
bool SplitOneAxis(Stage& stage, AxisList list) {
  std::vector<Axis>& axes = list(stage);
  for (const Expr& e : AllNodes(stage)) {
    if (!IsDivision(e)) continue;
    const Expr& divisor = e.operand(1);
    const auto axis = std::ranges::find(axes, e.operand(0), &Axis::var);
    if (axis == axes.end() || divisor == 0 || !ir::IsSizeExpr(divisor) ||
        !ir::IsSizeExpr(axis->extent) || ir::Simplify(FloorMod(axis->extent, divisor)) != 0) {
      continue;
    }
    const Expr var = axis->var;
    const Axis outer = ir::MakeAxis(var.text(), ir::Simplify(FloorDiv(axis->extent, divisor)));
    const Axis inner = *axis = ir::MakeAxis(var.text(), divisor);
    axes.insert(axis, outer);
    stage.Substitute({{var, outer.var * divisor + inner.var}});
    return true;
  }
  return false;
}

// a < x // d  =>  (a + 1) d <= x,  and so on, for the comparisons in `root` with this `quotient`.
Expr MultiplyOut(const Expr& root, const Expr& quotient) {
  return Rewrite(root, [&](const Expr& e) {
    if ((!e.is(ExprKind::kLt) && !e.is(ExprKind::kLe)) || e.operand(0).dtype() != DType::kI64 ||
        e.node().touches_data)
      return e;
    // The test is that this is not negative.
    const auto [slope, rest] =
        ir::Polynomial::Of(e.operand(1) - e.operand(0) - (e.is(ExprKind::kLt) ? 1 : 0))
            .DivideBy({quotient});
    if (slope == 1) return Le((-rest).ToExpr() * quotient.operand(1), quotient.operand(0));
    return slope == -1 ? Lt(quotient.operand(0), (rest + 1).ToExpr() * quotient.operand(1)) : e;
  });
}

// Merges neighbours where that adds no division to the stage.
void MergeAxes(Stage& stage, AxisList list) {
  for (size_t i = list(stage).size(); i-- > 1;) {
    const Axis outer = list(stage)[i - 1];
    const Axis inner = list(stage)[i];
    if (stage.RangesDependOn(outer.var) || stage.RangesDependOn(inner.var)) continue;
    // It adds no points, and would only make the other's extent dynamic.
    if (!outer.extent.AsInt() && ir::CanProve(Le(outer.extent, 1))) continue;
    const Axis both = ir::MakeAxis(inner.var.text(), ir::Simplify(outer.extent * inner.extent));
    Stage merged = stage;
    list(merged)[i - 1] = both;
    list(merged).erase(list(merged).begin() + i);
    merged.Substitute({{outer.var, FloorDiv(both.var, inner.extent)},
                       {inner.var, FloorMod(both.var, inner.extent)}});
    // Tests along vectors cost less than vectors that are mostly empty.
    constexpr int64_t kShort = 8;
    if (list == OwnAxes && inner.extent.AsInt() > 1 && inner.extent.AsInt() < kShort)
      merged.Transform(
          [&](const Expr& e) { return MultiplyOut(e, FloorDiv(both.var, inner.extent)); });
    const auto divides = [&](const Expr& e) { return IsDivision(e) && Contains(e, both.var); };
    if (std::ranges::none_of(AllNodes(merged), divides)) stage = std::move(merged);
  }
}

void SortByStride(std::vector<Axis>& axes, const Expr& index) {
  std::ranges::stable_sort(axes, std::greater{}, [&](const Axis& axis) {
    const std::optional<Expr> stride = ir::Stride(index, axis.var);
    return stride && *stride != 0 ? std::abs(ir::Estimate(*stride)) : INT64_MAX;
  });
}

}  // namespace

bool Stage::RangesDependOn(const Expr& var) const {
  return std::ranges::any_of(reduction_axes(),
                             [&](const Axis& axis) { return Contains(axis.extent, var); });
}

std::vector<Expr> Stage::HotExpressions() const {
  if (!reduction) return {value};
  std::vector<Expr> exprs = reduction->sources;
  exprs.push_back(reduction->condition);
  return exprs;
}

std::optional<te::Contraction> Stage::AsContraction() const {
  if (!reduction) return std::nullopt;
  std::optional<te::Contraction> contraction = te::Contraction::Of(axes, *reduction);
  return contraction && contraction->IsDense() ? contraction : std::nullopt;
}

void Stage::Transform(absl::FunctionRef<Expr(const Expr&)> transform) {
  index = transform(index);
  value = transform(value);
  exists = transform(exists);
  if (!reduction) return;
  reduction->condition = transform(reduction->condition);
  for (Axis& axis : reduction->axes) axis.extent = transform(axis.extent);
  for (Expr& source : reduction->sources) source = transform(source);
  for (Expr& initial : reduction->initial) initial = transform(initial);
}

void Stage::Substitute(const ExprMap& replacements) {
  Transform([&](const Expr& e) { return ir::Substitute(e, replacements); });
  ir::Simplifier simplifier(axes);
  for (const Axis& axis : reduction_axes()) simplifier.Bind(axis);
  Transform([&](const Expr& e) { return simplifier.Simplify(e); });
}

Stage MakeStage(std::vector<Axis> axes, Expr buffer, Expr index, const Expr& body) {
  Stage stage = {std::move(axes), std::move(buffer), std::move(index), body};
  ExprMap shifts;
  if (const std::vector<Expr> found = Collect(body, ExprKind::kReduce); !found.empty()) {
    stage.reduction = te::Reduction::Of(found[0]);
    stage.component = te::Reduction::ComponentOf(found[0]);
    stage.reduced = ir::Var("reduced", found[0].dtype());
    stage.value = ir::Substitute(body, {{found[0], stage.reduced}});
    for (Axis& axis : stage.reduction->axes) {
      const Expr min = ir::Substitute(std::exchange(axis.min, 0), shifts);
      shifts[axis.var] = axis.var + min;
    }
  }
  if (stage.reduction && stage.Depth() == 0) {
    stage.reduction = {stage.reduction->combiner,
                       {},
                       stage.reduction->combiner.identities,
                       ir::Bool(false),
                       stage.reduction->initial};
  }
  stage.Substitute(shifts);
  return stage;
}

void Normalize(Stage& stage) {
  while (SplitOneAxis(stage, OwnAxes)) {
  }
  DropUnitAxes(stage, OwnAxes);
  SortByStride(stage.axes, stage.index);
  MergeAxes(stage, OwnAxes);
  if (!stage.reduction) return;

  while (SplitOneAxis(stage, ReducedAxes)) {
  }
  DropUnitAxes(stage, ReducedAxes);
  std::vector<Axis>& axes = ReducedAxes(stage);
  if (std::ranges::any_of(axes, [&](const Axis& axis) { return stage.RangesDependOn(axis.var); }))
    return;
  // A contraction's second operand is packed to suit, so it is the first that decides the order.
  if (const std::vector<Expr> loads = LoadsOf(stage.reduction->sources); !loads.empty()) {
    SortByStride(axes, IndexOf(loads.front()));
  }
  MergeAxes(stage, ReducedAxes);
}

Axis Flatten(std::string name, std::span<const Axis> axes, ExprMap& renamed) {
  const ir::Shape extents = ir::Extents(axes);
  Axis flat = ir::MakeAxis(std::move(name), ir::Simplify(ir::Product(extents)));
  const std::vector<Expr> indices = ir::UnflattenIndex(flat.var, extents);
  for (size_t i = 0; i < axes.size(); ++i) renamed[axes[i].var] = indices[i];
  return flat;
}

Axis BlocksOf(const Expr& extent, int64_t size) {
  return ir::MakeAxis("block", ir::Simplify(CeilDiv(extent, size)));
}

void Restrict(Stage& stage, int axis, const Axis& blocks, int64_t size) {
  Axis& own = stage.axes[axis];
  ir::Simplifier simplifier({&blocks, 1});
  const Expr first = simplifier.Simplify(blocks.var * size);
  own.extent = simplifier.Simplify(Min(size, own.extent - first));
  stage.Substitute({{own.var, first + own.var}});
}

std::vector<Axis> AxesIn(const Expr& e, std::span<const Axis> axes) {
  std::vector<Axis> used(axes.begin(), axes.end());
  std::erase_if(used, [&](const Axis& axis) { return !Contains(e, axis.var); });
  return used;
}

bool IsGuarded(const Expr& part, const Expr& body) {
  return std::ranges::any_of(Collect(body, ExprKind::kIf), [&](const Expr& e) {
    return Contains(e.operand(1), part) || Contains(e.operand(2), part);
  });
}

std::vector<Expr> LoadsOf(std::span<const Expr> exprs) {
  std::vector<Expr> loads = ir::PostOrder(exprs);
  std::erase_if(loads, [](const Expr& e) { return !e.is(ExprKind::kLoad); });
  return loads;
}

}  // namespace heddle::schedule
