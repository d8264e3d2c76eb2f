#include "ir/ops/broadcast.h"

#include <algorithm>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "ir/expr_walk.h"

namespace heddle::ir {
namespace {

// What two dimensions broadcast to, when nothing is known of either.
Expr Joined(const Expr& a, const Expr& b) { return Select(Eq(a, 1), b, a); }

// Whether `a` is the result of broadcasting `b` with something.
bool Subsumes(const Expr& a, const Expr& b) {
  if (a == b || b == 1) return true;
  return a.is(ExprKind::kSelect) && a == Joined(a.operand(2), a.operand(1)) &&
         (Subsumes(a.operand(1), b) || Subsumes(a.operand(2), b));
}

// Whether `a` can be 1 only when `b` is too, so that `a` is what they broadcast to.
bool Dominates(const Expr& a, const Expr& b) {
  return CanProve(Ne(a, 1)) || (a.is(ExprKind::kSymbol) && Simplify(Substitute(b, {{a, 1}})) == 1);
}

}  // namespace

absl::StatusOr<Shape> BroadcastShapes(OpContext& context, const Shape& a, const Shape& b) {
  Shape result(std::max(a.size(), b.size()));
  for (size_t i = 1; i <= result.size(); ++i) {
    const Expr x = i <= a.size() ? a[a.size() - i] : 1;
    const Expr y = i <= b.size() ? b[b.size() - i] : 1;
    Expr& dim = result[result.size() - i];
    if (Subsumes(x, y)) {
      dim = x;
    } else if (Subsumes(y, x)) {
      dim = y;
    } else {
      dim = Dominates(x, y) ? x : Dominates(y, x) ? y : Joined(x, y);
      ABSL_RETURN_IF_ERROR(context.Require(
          Or(Eq(x, y), Or(Eq(x, 1), Eq(y, 1))),
          absl::StrCat("the shapes ", ToString(a), " and ", ToString(b), " do not broadcast: ",
                       ToString(x), " and ", ToString(y), " must be equal, or one must be 1")));
    }
  }
  return result;
}

std::vector<Expr> BroadcastIndices(std::span<const Expr> from, std::span<const Expr> to,
                                   std::span<const Expr> indices) {
  const size_t added = to.size() - from.size();
  std::vector<Expr> result;
  for (size_t i = 0; i < from.size(); ++i) {
    const Expr stride = from[i] == to[added + i] ? 1 : Select(Eq(from[i], 1), 0, 1);
    result.push_back(indices[added + i] * stride);
  }
  return result;
}

}  // namespace heddle::ir
