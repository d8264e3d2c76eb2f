#include "ir/expr_walk.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"

namespace heddle::ir {

std::vector<Expr> PostOrder(std::span<const Expr> roots) {
  std::vector<Expr> order;
  absl::flat_hash_set<const ExprNode*> seen;
  std::vector<std::pair<const Expr*, size_t>> stack;  // A node, and its next operand.
  for (const Expr& root : roots) {
    if (seen.insert(&root.node()).second) stack.emplace_back(&root, 0);
    while (!stack.empty()) {
      auto& [e, next] = stack.back();
      if (next == e->operands().size()) {
        order.push_back(*e);
        stack.pop_back();
      } else if (const Expr& operand = e->operands()[next++]; seen.insert(&operand.node()).second) {
        stack.emplace_back(&operand, 0);
      }
    }
  }
  return order;
}

std::vector<Expr> Collect(const Expr& root, ExprKind kind) {
  std::vector<Expr> nodes = PostOrder(root);
  std::erase_if(nodes, [&](const Expr& e) { return !e.is(kind); });
  return nodes;
}

bool Contains(const Expr& root, ExprKind kind) { return !Collect(root, kind).empty(); }

bool Contains(const Expr& root, const Expr& part) {
  const std::vector<Expr> nodes = PostOrder(root);
  return std::ranges::find(nodes, part) != nodes.end();
}

namespace {

// `done` starts with the nodes whose results are given.
Expr RewriteWith(ExprMap done, const Expr& root, absl::FunctionRef<Expr(const Expr&)> rewrite) {
  for (const Expr& e : PostOrder(root)) {
    if (done.contains(e)) continue;
    std::vector<Expr> operands;
    operands.reserve(e.operands().size());
    for (const Expr& operand : e.operands()) operands.push_back(done.at(operand));
    done.emplace(e, rewrite(WithOperands(e, std::move(operands))));
  }
  return done.at(root);
}

}  // namespace

Expr Rewrite(const Expr& root, absl::FunctionRef<Expr(const Expr&)> rewrite) {
  return RewriteWith({}, root, rewrite);
}

Expr Substitute(const Expr& root, const ExprMap& replacements) {
  return RewriteWith(replacements, root, [](const Expr& e) { return e; });
}

std::vector<Expr> Conjuncts(const Expr& condition) {
  std::vector<Expr> conjuncts;
  absl::flat_hash_set<Expr> seen = {Bool(true)};
  for (std::vector<Expr> stack = {condition}; !stack.empty();) {
    Expr e = std::move(stack.back());
    stack.pop_back();
    if (!seen.insert(e).second) continue;
    if (e.is(ExprKind::kAnd)) {
      stack.insert(stack.end(), {e.operand(1), e.operand(0)});
    } else {
      conjuncts.push_back(std::move(e));
    }
  }
  return conjuncts;
}

}  // namespace heddle::ir
