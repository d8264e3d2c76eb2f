#include "ir/expr_walk.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/container/inlined_vector.h"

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

// False if `part` is surely not among the operands of `e`, at any depth.
static bool MayHold(const Expr& e, const Expr& part) {
  return e.node().depth > part.node().depth && (part.node().leaves & ~e.node().leaves) == 0;
}

bool Contains(const Expr& root, const Expr& part) {
  if (!part) return false;
  absl::flat_hash_set<const ExprNode*> seen;
  for (absl::InlinedVector<const Expr*, 32> stack = {&root}; !stack.empty();) {
    const Expr& e = *stack.back();
    stack.pop_back();
    if (e == part) return true;
    if (!MayHold(e, part) || !seen.insert(&e.node()).second) continue;
    for (const Expr& operand : e.operands()) stack.push_back(&operand);
  }
  return false;
}

// `done` starts with the nodes whose results are given. Nothing within a node that `skips` changes.
static Expr RewriteWith(ExprMap done, const Expr& root,
                        absl::FunctionRef<Expr(const Expr&)> rewrite,
                        absl::FunctionRef<bool(const Expr&)> skips) {
  std::vector<std::pair<const Expr*, size_t>> stack = {
      {&root, 0}};  // A node, and its next operand.
  while (!stack.empty()) {
    auto& [e, next] = stack.back();
    if (next == 0 && (done.contains(*e) || (skips(*e) && done.emplace(*e, *e).second))) {
      stack.pop_back();
    } else if (next < e->operands().size()) {
      stack.emplace_back(&e->operands()[next++], 0);
    } else {
      std::vector<Expr> operands;
      operands.reserve(next);
      for (const Expr& operand : e->operands()) operands.push_back(done.at(operand));
      done.emplace(*e, rewrite(WithOperands(*e, std::move(operands))));
      stack.pop_back();
    }
  }
  return done.at(root);
}

Expr Rewrite(const Expr& root, absl::FunctionRef<Expr(const Expr&)> rewrite) {
  return RewriteWith({}, root, rewrite, [](const Expr&) { return false; });
}

Expr Substitute(const Expr& root, const ExprMap& replacements) {
  uint64_t leaves = 0;
  bool all_have_some = true;
  for (const auto& [key, value] : replacements) {
    leaves |= key.node().leaves;
    all_have_some &= key.node().leaves != 0;
  }
  return RewriteWith(
      replacements, root, [](const Expr& e) { return e; },
      [&](const Expr& e) { return all_have_some && (e.node().leaves & leaves) == 0; });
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
