#include "passes/fuse/kind.h"

#include <algorithm>
#include <vector>

#include "ir/analysis/contraction.h"
#include "ir/ops.h"
#include "ir/transforms/te_rewrite.h"

namespace heddle::passes {
namespace {

using enum ir::FusionKind;
using ir::Expr;
using ir::ExprKind;

// Whether `tensor` sums products of two tensors, and uses each element of one many times.
bool Contracts(const te::Tensor& tensor) {
  const std::optional<te::Contraction> c = te::Contraction::Of(tensor);
  const auto is_reused = [&](const te::Tensor& read) {
    return ir::Estimate(ir::Product(read.shape())) < ir::Estimate(te::Iterations(tensor));
  };
  return c && c->a.node().touches_data && c->b.node().touches_data &&
         std::ranges::any_of(te::Reads(c->a * c->b), is_reused);
}

ir::FusionKind KindOf(const te::Program& program) {
  const std::vector<te::Tensor> computes = te::Computes(program.outputs);
  std::vector<te::Tensor> reductions = computes;
  std::erase_if(reductions, [](const te::Tensor& tensor) { return !tensor.is_reduction(); });
  if (!reductions.empty())
    return reductions.size() == 1 && Contracts(reductions[0]) ? kContraction : kReduction;

  std::vector<Expr> indices;
  for (const te::Tensor& compute : computes) {
    for (const Expr& read : Collect(compute.body(), ExprKind::kRead))
      indices.insert(indices.end(), read.operands().begin(), read.operands().end());
  }
  if (std::ranges::any_of(indices, [](const Expr& i) { return i.node().touches_data; }))
    return kInjective;
  if (computes.size() == 1 && computes[0].body().is(ExprKind::kRead)) return kView;
  return std::ranges::all_of(indices, [](const Expr& i) { return i.operands().empty(); })
             ? kElementwise
             : kInjective;
}

}  // namespace

ir::FusionKind FusionKindOf(const ir::Node& node) {
  if (!node.op->is_pure() || node.results.size() != 1) return kOpaque;
  return node.op == &ir::ops::kCompute ? KindOf(*node.attrs.Get<ir::TeProgram>("te"))
                                       : node.op->fusion;
}

}  // namespace heddle::passes
