#include "targets/llvm/interleave.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "ir/expr_walk.h"
#include "ir/index.h"
#include "targets/llvm/math.h"

namespace heddle::cpu {
namespace {

using ir::Expr;

// More would not fit the registers.
constexpr size_t kMostChains = 4;

// As many as a pixel has channels. Longer strides are stored lane by lane.
constexpr int64_t kMostWoven = 4;

// A core overlaps shorter chains by itself, and longer ones have parallel parts of their own.
constexpr size_t kShortestChain = 6;
constexpr size_t kLongestChain = 64;

// Appends the arithmetic on data that `root` takes, operands first, but for what has been `seen`.
void AppendSteps(const Expr& root, absl::flat_hash_set<Expr>& seen, std::vector<Expr>& steps) {
  for (const Expr& e : ir::PostOrder(root)) {
    if (steps.size() > kLongestChain) return;
    if (!seen.insert(e).second) continue;
    if (const std::optional<Expansion> expanded = ExpandMath(e)) {
      AppendSteps(expanded->value, seen, steps);
    } else if (e.lanes() > 1 && ir::ArithmeticArity(e.kind()) && e.dtype() != DType::kI64) {
      steps.push_back(e);
    }
  }
}

// Whether a store reads nothing from its buffer but what it is about to replace.
bool IsIndependent(const loop::Store& store) {
  return std::ranges::all_of(Collect(store.value, ir::ExprKind::kLoad), [&](const Expr& load) {
    return load.operand(0) != store.buffer || load.operand(1) == store.index;
  });
}

}  // namespace

Interleaved Interleave(std::span<const loop::Stmt> block) {
  std::vector<std::vector<Expr>> chains;
  const auto* first = std::get_if<loop::Store>(&block.front().node);
  for (const loop::Stmt& stmt : block.first(std::min(block.size(), kMostChains))) {
    const auto* store = std::get_if<loop::Store>(&stmt.node);
    if (!store || store->buffer != first->buffer || !IsIndependent(*store)) break;
    std::vector<Expr> steps;
    absl::flat_hash_set<Expr> seen;
    AppendSteps(store->value, seen, steps);
    if (steps.size() < kShortestChain || steps.size() > kLongestChain) break;
    chains.push_back(std::move(steps));
  }
  if (chains.size() < 2) return {};

  Interleaved result = {.statements = chains.size()};
  for (size_t turn = 0; turn < std::ranges::max(chains, {}, std::ranges::size).size(); ++turn) {
    for (const std::vector<Expr>& steps : chains) {
      if (turn < steps.size()) result.order.push_back(steps[turn]);
    }
  }
  return result;
}

size_t CountWovenStores(std::span<const loop::Stmt> block) {
  const auto* first = std::get_if<loop::Store>(&block.front().node);
  if (!first || !first->index.is(ir::ExprKind::kRamp)) return 0;
  const int64_t stride = first->index.operand(1).AsInt().value_or(0);
  if (stride < 2 || stride > kMostWoven || stride > std::ssize(block)) return 0;
  for (int64_t i = 0; i < stride; ++i) {
    const auto* store = std::get_if<loop::Store>(&block[i].node);
    if (!store || store->buffer != first->buffer || store->predicate != ir::Bool(true) ||
        !store->index.is(ir::ExprKind::kRamp) || store->index.operand(1) != stride ||
        store->index.lanes() != first->index.lanes() || Contains(store->value, store->buffer) ||
        ir::Simplify(store->index.operand(0) - first->index.operand(0)) != i) {
      return 0;
    }
  }
  return stride;
}

}  // namespace heddle::cpu
