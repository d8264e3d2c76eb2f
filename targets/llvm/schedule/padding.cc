#include "targets/llvm/schedule/padding.h"

#include <algorithm>

namespace heddle::cpu {

std::vector<Expr> NeededTests(const te::Reduction& reduction, const Workspace& workspace,
                              std::span<const Expr> varying) {
  Expr needed = reduction.condition;
  const Expr& term = reduction.sources[0];
  if (reduction.combiner.AsSimple() == ExprKind::kAdd && term.is(ExprKind::kMul)) {
    for (const int side : {0, 1}) {
      const Expr& operand = term.operand(side);
      if (operand.is(ExprKind::kIf) && operand.operand(2) == ir::Constant(operand.dtype(), 0) &&
          workspace.IsFinite(term.operand(1 - side))) {
        needed = And(needed, operand.operand(0));
      }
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
