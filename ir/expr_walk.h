// Walks over expressions. Each visits a shared node once, and none enters a tensor that is read.

#pragma once

#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "ir/expr.h"

namespace heddle::ir {

using ExprMap = absl::flat_hash_map<Expr, Expr>;

// The distinct nodes of `roots`, operands first.
std::vector<Expr> PostOrder(std::span<const Expr> roots);
inline std::vector<Expr> PostOrder(const Expr& root) { return PostOrder({&root, 1}); }

// The distinct nodes of one kind, operands first.
std::vector<Expr> Collect(const Expr& root, ExprKind kind);
bool Contains(const Expr& root, ExprKind kind);
bool Contains(const Expr& root, const Expr& part);

// Rebuilds `root` from the leaves up. `rewrite` gets each node over its rewritten operands.
Expr Rewrite(const Expr& root, absl::FunctionRef<Expr(const Expr&)> rewrite);

// Replaces each key by its value, all at once. A key may be any expression.
Expr Substitute(const Expr& root, const ExprMap& replacements);

// The distinct conditions that are joined by And in `condition`.
std::vector<Expr> Conjuncts(const Expr& condition);

}  // namespace heddle::ir
