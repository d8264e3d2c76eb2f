#include "frontends/common/known_dims.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "ir/expr_walk.h"
#include "ir/index.h"

namespace heddle::frontend {

using ir::Expr;
using enum ir::ExprKind;

// A formula for windows has few parts. Slices by run-time bounds make far larger ones.
constexpr size_t kMostParts = 128;

bool KnownDims::IsNonNegative(const Expr& size) {
  return simplifier_.CanProve(Le(0, size)) || IsMultiple(size);
}

Expr KnownDims::Settle(const Expr& size) {
  const Expr settled = Rewrite(size, [&](const Expr& e) {
    if (!e.is(kMax) && !e.is(kLt) && !e.is(kLe)) return e;
    const Expr& a = e.operand(0);
    const Expr& b = e.operand(1);
    if (b == 0 && !e.is(kLe) && IsMultiple(a)) return e.is(kMax) ? a : ir::Bool(false);
    if (a == 0 && !e.is(kLt) && IsMultiple(b)) return e.is(kMax) ? b : ir::Bool(true);
    return e;
  });
  return settled == size ? size : ir::Simplify(settled);
}

Expr KnownDims::Recognize(const Expr& size) {
  const Expr floored = Rewrite(size, [](const Expr& e) {
    return e.is(kDiv) && e.operand(1).AsInt() > 0 ? FloorDiv(e.operand(0), e.operand(1)) : e;
  });
  return floored != size && IsMultiple(floored) ? ir::Simplify(floored) : size;
}

bool KnownDims::IsMultiple(const Expr& size) {
  const Expr whole = simplifier_.Simplify(size);
  if (whole.operands().empty()) return false;
  if (std::ranges::count(dims(), whole) > 0) return true;
  const std::vector<Expr> parts = ir::PostOrder(whole);
  if (parts.size() > kMostParts) return false;
  const auto is_in_whole = [&](const Expr& e) {
    return (!e.is(kSymbol) && !e.is(kFloorDiv)) || std::ranges::count(parts, e) > 0;
  };
  return std::ranges::any_of(dims(), [&](const Expr& dim) {
    // Dividing is slow, so most dimensions are first ruled out by their parts.
    const std::vector<Expr> own = ir::PostOrder(dim);
    if (own.size() > kMostParts || !std::ranges::all_of(own, is_in_whole)) return false;
    const Expr quotient = simplifier_.Simplify(FloorDiv(whole, dim));
    return quotient != whole && simplifier_.Simplify(quotient * dim) == whole &&
           IsNonNegative(quotient);
  });
}

const std::vector<Expr>& KnownDims::dims() {
  if (dims_) return *dims_;
  dims_.emplace();
  absl::flat_hash_set<Expr> seen;
  for (const ir::Node& node : block_.nodes) {
    for (const auto& result : node.results) {
      for (const Expr& dim : result->type.shape) {
        if (!dim.operands().empty() && seen.insert(dim).second) dims_->push_back(dim);
      }
    }
  }
  return *dims_;
}

}  // namespace heddle::frontend
