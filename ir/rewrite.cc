#include "ir/rewrite.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "ir/devices/host_reads.h"
#include "ir/ops.h"
#include "ir/progress.h"

namespace heddle::ir {
namespace {

using Rule = absl::FunctionRef<Replacement(Node&, Builder&)>;
using ValueMap = absl::flat_hash_map<Value*, Value*>;

absl::Status RewriteBlock(Block& block, Rule rule, ValueMap& replaced) {
  const auto update = [&](std::vector<Value*>& values) {
    for (Value*& value : values) {
      if (const auto it = replaced.find(value); it != replaced.end()) value = it->second;
    }
  };
  for (auto it = block.nodes.begin(); it != block.nodes.end(); ++it) {
    Node& node = *it;
    ABSL_RETURN_IF_ERROR(Checkpoint());
    update(node.operands);
    if (node.op != &ops::kFused) {
      for (Block& inner : node.blocks) ABSL_RETURN_IF_ERROR(RewriteBlock(inner, rule, replaced));
    }
    Builder builder(block, it);
    builder.set_sources(node.sources);
    size_t old_size = block.nodes.size();
    ABSL_ASSIGN_OR_RETURN(const std::vector<Value*> values, rule(node, builder));
    if (values.empty() ||
        !std::ranges::equal(values, node.results, {}, &Value::type, &Value::type)) {
      continue;
    }
    for (auto added = it; old_size++ < block.nodes.size();) {
      // A host function runs on the host, wherever the node was.
      if (IsHostCall(*--added)) continue;
      for (const auto& result : added->results) result->device = node.result()->device;
    }
    for (size_t i = 0; i < values.size(); ++i) replaced[node.results[i].get()] = values[i];
  }
  update(block.results);
  return absl::OkStatus();
}

bool MayDefineSymbols(const Node& node) {
  if (node.op == &ops::kIf || node.op == &ops::kLoop)
    return !node.attrs.Get<Exprs>("symbols").empty();
  if (node.op != &ops::kCall && node.op != &ops::kHostCall) return false;
  const auto is_new = [&](const Expr& dim) {
    const auto has_it = [&](const Value* v) { return std::ranges::count(v->type.shape, dim) > 0; };
    return dim.is(ExprKind::kSymbol) && std::ranges::none_of(node.operands, has_it);
  };
  return std::ranges::any_of(node.results,
                             [&](auto& v) { return std::ranges::any_of(v->type.shape, is_new); });
}

// Sweeps backward, so that one pass removes whole dead chains. Returns whether a node stays that
// has an effect.
bool Sweep(Block& block, absl::flat_hash_set<const Value*>& used, bool& removed) {
  bool has_effect = false;
  used.insert(block.results.begin(), block.results.end());
  for (auto it = block.nodes.end(); it != block.nodes.begin();) {
    Node& node = *--it;
    // Later nodes may use a symbol without using the result that defines it.
    bool needed = node.op->stateful || MayDefineSymbols(node);
    for (Block& inner : node.blocks) needed |= Sweep(inner, used, removed);
    has_effect |= needed;
    if (needed ||
        std::ranges::any_of(node.results, [&](auto& v) { return used.contains(v.get()); })) {
      used.insert(node.operands.begin(), node.operands.end());
    } else {
      it = block.nodes.erase(it);
      removed = true;
    }
  }
  return has_effect;
}

}  // namespace

Replacement ReplaceWith(const Result& value) {
  ABSL_RETURN_IF_ERROR(value.status());
  return std::vector{*value};
}

absl::StatusOr<bool> RewriteNodes(Module& module, Rule rule) {
  bool changed = false;
  for (Function& function : module.functions) {
    changed |= RemoveDeadNodes(function.body);
    ValueMap replaced;
    ABSL_RETURN_IF_ERROR(RewriteBlock(function.body, rule, replaced));
    RemoveDeadNodes(function.body);
    changed |= !replaced.empty();
  }
  return changed;
}

bool RemoveDeadNodes(Block& block) {
  absl::flat_hash_set<const Value*> used;
  bool removed = false;
  Sweep(block, used, removed);
  return removed;
}

}  // namespace heddle::ir
