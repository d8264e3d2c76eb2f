#include "ir/ops/arg_combiner.h"

namespace heddle::te {

Combiner ArgCombiner(ir::ExprKind kind, DType dtype, bool last) {
  const std::vector<Expr> a = {ir::Var("a", dtype), ir::Var("a_index")};
  const std::vector<Expr> b = {ir::Var("b", dtype), ir::Var("b_index")};
  const auto beats = [&](const Expr& x, const Expr& y) {
    return Or(kind == ir::ExprKind::kMax ? Lt(y, x) : Lt(x, y), And(Ne(x, x), Eq(y, y)));
  };
  const Expr wins_ties = last ? Lt(b[1], a[1]) : Lt(a[1], b[1]);
  const Expr keep = Or(beats(a[0], b[0]), And(Not(beats(b[0], a[0])), wins_ties));
  return {a,
          b,
          {Select(keep, a[0], b[0]), Select(keep, a[1], b[1])},
          {Combiner::Of(kind, dtype).identities[0], last ? -1 : ir::Highest(DType::kI64)}};
}

}  // namespace heddle::te
