#include "targets/llvm/schedule/padding.h"

#include <algorithm>

namespace heddle::cpu {

std::vector<Expr> NeededTests(const te::Reduction& reduction, const Workspace& workspace,
                              std::span<const Expr> varying) {
  Expr needed = reduction.condition;
  if (const std::optional<te::Contraction> c = te::Contraction::Of({}, reduction)) {
    for (const auto& [operand, other] : {std::pair(c->a, c->b), std::pair(c->b, c->a)}) {
      if (workspace.IsFinite(other)) needed = And(needed, te::Operand::Of(operand).inside);
    }
  }
  std::vector<Expr> tests = Conjuncts(needed);
  std::erase_if(tests, [&](const Expr& test) {
    return test == ir::Bool(true) || test.node().touches_data ||
           std::ranges::any_of(varying, [&](const Expr& var) { return Contains(test, var); });
  });
  return tests;
}

te::Reduction Assuming(const te::Reduction& reduction, std::span<const Expr> tests) {
  ExprMap passed;
  for (const Expr& test : tests) passed[test] = ir::Bool(true);
  te::Reduction result = reduction;
  result.condition = Substitute(result.condition, passed);
  for (Expr& source : result.sources) source = Substitute(source, passed);
  return result;
}

Expr AllOf(std::span<const Expr> tests) {
  Expr all = ir::Bool(true);
  for (const Expr& test : tests) all = And(all, test);
  return all;
}

}  // namespace heddle::cpu
