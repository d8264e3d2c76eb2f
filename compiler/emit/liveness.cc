#include "compiler/emit/liveness.h"

#include <utility>

#include "compiler/emit/issue_order.h"
#include "ir/ops.h"

namespace heddle {
namespace {

namespace ops = ir::ops;
using ir::Block;
using ir::Node;
using ir::Value;
using Values = Liveness::Values;

void Extend(Values& values, const Values& more) {
  values.insert(values.end(), more.begin(), more.end());
}

}  // namespace

// The values from outside `body` that it uses, perhaps with repeats.
Values Liveness::Captures(const Block& body) const {
  absl::flat_hash_set<const Value*> defined;
  Values used;
  const auto note_block = [&](const Block& block) {
    for (const auto& param : block.params) defined.insert(param.get());
    for (const Value* result : block.results) used.push_back(Root(result));
  };
  note_block(body);
  ir::Walk(body, [&](const Node& node) {
    for (const Value* operand : node.operands) used.push_back(Root(operand));
    for (const auto& result : node.results) defined.insert(result.get());
    for (const Block& inner : node.blocks) note_block(inner);
  });
  std::erase_if(used, [&](const Value* value) {
    return defined.contains(value) || ir::AsConstant(value) != nullptr;
  });
  return used;
}

Liveness::Liveness(const ir::Module& module, const BufferAssignment& assignment)
    : assignment_(assignment) {
  for (const ir::Function& function : module.functions) {
    HandOn(function.body.results);
    VisitBlock(function.body);
  }
}

Values Liveness::VisitBlock(const Block& block) {
  Values found = dead_after_[&block] = VisitUses(block.results);
  std::vector<const Node*> order = IssueOrder(block);
  // A buffer is born with the first of its parts to be computed.
  absl::flat_hash_map<const Value*, const Value*> first_parts;
  for (const Node* node : order) {
    for (const Value* result : node->Results()) {
      if (!assignment_.IsReshape(result)) first_parts.try_emplace(Root(result), result);
    }
  }
  for (auto it = order.rbegin(); it != order.rend(); ++it) {
    const Node& node = **it;
    Values dead;
    for (const Value* result : node.Results()) {
      if (!assignment_.IsReshape(result) && live_.insert(Root(result)).second)
        dead.push_back(Root(result));
    }
    for (const Value* result : node.Results()) {
      if (!assignment_.IsReshape(result) && first_parts.at(Root(result)) == result)
        live_.erase(Root(result));
    }
    const Values last_used = VisitNode(node);
    Extend(found, last_used);
    Extend(dead, last_used);
    dead_after_[&node] = std::move(dead);
  }
  orders_[&block] = std::move(order);
  for (const auto& param : block.params) live_.erase(param.get());
  std::erase_if(found, [this](const Value* value) { return !live_.contains(value); });
  return found;
}

Values Liveness::VisitNode(const Node& node) {
  const std::span<Value* const> operands = node.operands;
  Values inside;
  if (node.op == &ops::kIf) {
    for (const Block& branch : node.blocks) {
      HandOn(branch.results);
      const Values used = VisitBlock(branch);
      for (const Value* value : used) live_.erase(value);
      Extend(inside, used);
    }
  } else if (node.op == &ops::kLoop) {
    inside = Captures(node.blocks[0]);
  } else if (node.op == &ops::kAppend || (node.op == &ops::kScatter && IsHandedOn(node.result()))) {
    HandOn(operands.first(1));
  }

  Values found;
  for (const Value* value : inside) {
    if (live_.insert(value).second) found.push_back(value);
  }
  if (node.op == &ops::kLoop) {
    HandOn(operands.subspan(1));
    HandOn(std::span(node.blocks[0].results).subspan(1));
    VisitBlock(node.blocks[0]);
  }
  Extend(found, VisitUses(operands));
  return found;
}

Values Liveness::VisitUses(std::span<Value* const> uses) {
  Values found;
  absl::flat_hash_map<const Value*, Value* const*> first_uses;
  for (Value* const& use : uses) {
    const Value* value = Root(use);
    if (ir::AsConstant(value)) continue;
    if (live_.insert(value).second) {
      found.push_back(value);
      last_uses_.insert(first_uses[value] = &use);
    } else if (const auto first = first_uses.find(value); first != first_uses.end()) {
      last_uses_.erase(first->second);
    }
  }
  return found;
}

void Liveness::HandOn(std::span<Value* const> uses) {
  for (const Value* value : uses) handed_on_.insert(Root(value));
}

}  // namespace heddle
