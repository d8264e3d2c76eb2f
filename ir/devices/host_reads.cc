#include "ir/devices/host_reads.h"

#include <algorithm>

#include "ir/ops.h"

namespace heddle::ir {

bool IsHostCall(const Node& node) {
  return node.op == &ops::kHostCall || node.op == &ops::kStatefulHostCall;
}

size_t HostOperands(const Node& node) {
  if (IsHostCall(node)) return node.operands.size();
  return node.op == &ops::kIf || node.op == &ops::kLoop || node.op == &ops::kReadSizes ? 1 : 0;
}

size_t HostBlockResults(const Node& node) { return node.op == &ops::kLoop ? 1 : 0; }

std::vector<Value*> HostReads(const Block& block) {
  std::vector<Value*> reads;
  Walk(block, [&](const Node& node) {
    std::copy_n(node.operands.begin(), HostOperands(node), std::back_inserter(reads));
    for (const Block& inner : node.blocks) {
      std::copy_n(inner.results.begin(), HostBlockResults(node), std::back_inserter(reads));
    }
  });
  return reads;
}

absl::flat_hash_set<const Node*> HostArithmetic(const Block& block) {
  absl::flat_hash_set<const Node*> needed;
  std::vector<Value*> pending = HostReads(block);
  if (pending.empty()) return needed;

  absl::flat_hash_set<const Node*> without_data;
  const auto is_without_data = [&](const Value* value) {
    return AsConstant(value) || without_data.contains(value->node);
  };
  Walk(block, [&](const Node& node) {
    if ((node.op->is_pure() || node.op == &ops::kOnDevice) &&
        std::ranges::all_of(node.operands, is_without_data)) {
      without_data.insert(&node);
    }
  });

  while (!pending.empty()) {
    const Node* node = pending.back()->node;
    pending.pop_back();
    if (without_data.erase(node) == 0) continue;
    if (node->op != &ops::kOnDevice) needed.insert(node);
    pending.insert(pending.end(), node->operands.begin(), node->operands.end());
  }
  return needed;
}

}  // namespace heddle::ir
