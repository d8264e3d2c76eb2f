#include "passes/cpu/windows.h"

#include <algorithm>

#include "ir/transforms/te_rewrite.h"
#include "passes/cpu/kernel_editor.h"

namespace heddle::cpu {
namespace {

using ir::Axis;
using ir::Expr;
using ir::ExprKind;

// Storing a partial result and loading it costs about as much as this many taps.
constexpr int64_t kTapsPerPass = 3;

te::Tensor Separate(const te::Tensor& tensor) {
  te::Reduction reduction = te::Reduction::Of(tensor.body());
  const std::vector<Expr> reads = Collect(tensor.body(), ExprKind::kRead);
  const std::optional<ExprKind> combiner = reduction.combiner.AsSimple();
  if (!combiner || reduction.axes.size() < 2 || !reduction.initial.empty() || reads.size() != 1 ||
      Contains(tensor.body(), ExprKind::kFail)) {
    return tensor;
  }
  const Axis tap = reduction.axes.back();
  reduction.axes.pop_back();
  const std::optional<int64_t> taps = tap.extent.AsInt();
  const std::optional<int64_t> others = ir::Product(ir::Extents(reduction.axes)).AsInt();
  const auto index = std::ranges::find_if(reads[0].operands(),
                                          [&](const Expr& i) { return Contains(i, tap.var); });
  if (!taps || !others || tap.min != 0 || index == reads[0].operands().end()) return tensor;

  std::vector<Axis> axes = tensor.axes();
  const auto slides =
      std::ranges::find_if(axes, [&](const Axis& axis) { return Contains(*index, axis.var); });
  if (slides == axes.end()) return tensor;
  const Axis& position = tensor.axes()[slides - axes.begin()];
  const int64_t step = ir::Stride(*index, position.var).value_or(0).AsInt().value_or(0);
  if (step < 1 || 3 * (step * *others + *taps + kTapsPerPass) > 2 * *others * *taps) return tensor;

  // The rest of the reduction must depend on the two through this sum alone.
  const Expr sum = position.var * step + tap.var;
  *slides = ir::MakeAxis("column", ir::Simplify(Select(Lt(0, position.extent),
                                                       (position.extent - 1) * step + *taps, 0)));
  const Expr rest = reduction.Component(0);
  const Expr partial = Substitute(rest, {{position.var, 0}, {tap.var, slides->var}});
  if (ir::Simplify(Substitute(partial, {{slides->var, sum}})) != ir::Simplify(rest)) return tensor;

  const te::Tensor columns = Separate(te::BuildTensor("columns", axes, partial).value());
  std::vector<Expr> at = ir::Vars(axes);
  at[slides - axes.begin()] = sum;
  return te::BuildTensor(tensor.label(), tensor.axes(), te::Reduce(*combiner, columns(at), {tap}))
      .value();
}

}  // namespace

absl::StatusOr<bool> SeparateWindows(ir::Module& module) {
  return KernelEditor::RewriteReductions(module, [](const te::Tensor& tensor, KernelEditor&) {
    return absl::StatusOr<te::Tensor>(Separate(tensor));
  });
}

}  // namespace heddle::cpu
