// The table that makes expressions of equal structure one node.

#include <algorithm>
#include <mutex>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/hash/hash.h"
#include "ir/expr.h"

namespace heddle::ir {
namespace {

struct ShallowHash {
  size_t operator()(const ExprNode* n) const {
    return absl::HashOf(n->fingerprint, n->payload, n->operands, n->tensor.get());
  }
};

struct ShallowEqual {
  bool operator()(const ExprNode* a, const ExprNode* b) const {
    return a->kind == b->kind && a->dtype == b->dtype && a->lanes == b->lanes &&
           a->payload == b->payload && a->operands == b->operands && a->text == b->text &&
           a->tensor == b->tensor;
  }
};

// It holds nodes weakly: one leaves the table when its last Expr goes.
class Table {
 public:
  std::shared_ptr<const ExprNode> Intern(ExprNode node) {
    const std::scoped_lock lock(mutex_);
    if (auto it = nodes_.find(&node); it != nodes_.end()) {
      if (auto existing = it->second.lock()) return existing;
      nodes_.erase(it);  // Another thread is about to delete it.
    }
    std::shared_ptr<const ExprNode> fresh(new ExprNode(std::move(node)),
                                          [this](const ExprNode* n) { Delete(n); });
    nodes_.emplace(fresh.get(), fresh);
    return fresh;
  }

 private:
  void Delete(const ExprNode* node) {
    {
      const std::scoped_lock lock(mutex_);
      if (auto it = nodes_.find(node); it != nodes_.end() && it->first == node) nodes_.erase(it);
    }
    // Deleting a node releases its operands. They wait their turn, or a chain would fill the stack.
    using Queue = absl::InlinedVector<const ExprNode*, 16>;
    thread_local Queue* waiting = nullptr;
    if (waiting) return waiting->push_back(node);
    Queue queue = {node};
    for (waiting = &queue; !queue.empty();) {
      const ExprNode* next = queue.back();
      queue.pop_back();
      delete next;
    }
    waiting = nullptr;
  }

  std::mutex mutex_;
  absl::flat_hash_map<const ExprNode*, std::weak_ptr<const ExprNode>, ShallowHash, ShallowEqual>
      nodes_;
};

// Abseil's hashes differ from run to run, and the order of terms must not.
uint64_t Fingerprint(const ExprNode& node) {
  uint64_t hash = std::hash<std::string>{}(node.text);
  const auto mix = [&](uint64_t value) {
    hash = (hash ^ value) * 0x9e3779b97f4a7c15;
    hash ^= hash >> 32;
  };
  mix(static_cast<uint64_t>(node.kind) << 8 | static_cast<uint64_t>(node.dtype));
  if (node.kind != ExprKind::kVar) mix(node.payload);
  for (const Expr& operand : node.operands) mix(operand.node().fingerprint);
  return hash;
}

// Whether the runtime has this node's operation, among those on sizes.
bool IsSizeOperation(const ExprNode& node) {
  if (node.dtype != DType::kI64 && node.dtype != DType::kBool) return false;
  switch (node.kind) {
    case ExprKind::kInt:
    case ExprKind::kSymbol:
      return true;
    case ExprKind::kNot:
    case ExprKind::kAnd:
    case ExprKind::kOr:
    case ExprKind::kXor:
      return node.dtype == DType::kBool;
    case ExprKind::kShl:
    case ExprKind::kShr:
    case ExprKind::kFma:
      return false;
    default:
      return ArithmeticArity(node.kind).has_value();
  }
}

}  // namespace

Expr Expr::Intern(ExprNode node) {
  static auto* const table = new Table;  // Never destroyed: static expressions may outlive it.
  node.fingerprint = Fingerprint(node);
  node.touches_data =
      node.kind == ExprKind::kRead || node.kind == ExprKind::kLoad || node.kind == ExprKind::kFail;
  node.is_size = IsSizeOperation(node);
  node.depth = 1;
  const bool is_name = node.kind == ExprKind::kVar || node.kind == ExprKind::kSymbol;
  node.leaves = is_name ? uint64_t{1} << (node.fingerprint + node.payload) % 64 : 0;
  for (const Expr& operand : node.operands) {
    node.touches_data |= operand.node().touches_data;
    node.is_size &= operand.node().is_size;
    node.leaves |= operand.node().leaves;
    node.depth = std::max(node.depth, operand.node().depth + 1);
  }
  Expr e;
  e.node_ = table->Intern(std::move(node));
  return e;
}

}  // namespace heddle::ir
