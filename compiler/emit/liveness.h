#pragma once

#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "compiler/emit/buffer_assignment.h"
#include "ir/graph.h"

namespace heddle {

// Where the values of a module die, if its nodes run in their IssueOrder. A root stands for all
// that shares its buffer, and constants never die.
//
// A value from outside an `if` may die in each branch, and then dies again after the `if`. One from
// outside a loop lives through all of it.
class Liveness {
 public:
  using Values = std::vector<const ir::Value*>;

  Liveness(const ir::Module& module, const BufferAssignment& assignment);

  const std::vector<const ir::Node*>& order(const ir::Block& block) const {
    return orders_.at(&block);
  }
  const Values& DeadAfter(const ir::Node& node) const { return dead_after_.at(&node); }
  // Those whose last use is as a result of `block`.
  const Values& DeadAfter(const ir::Block& block) const { return dead_after_.at(&block); }

  // Whether `use`, which must be an element of a node's operands or of a block's results, is all
  // that still needs its value. If so, the user may take the value's memory for its own.
  bool IsLastUse(ir::Value* const& use) const { return last_uses_.contains(&use); }
  // Whether a root has a user that would like to: `append`, or control flow.
  bool IsHandedOn(const ir::Value* value) const { return handed_on_.contains(value); }

 private:
  // These go backwards, and return the values that they find live for the first time.
  Values VisitBlock(const ir::Block& block);
  Values VisitNode(const ir::Node& node);
  Values VisitUses(std::span<ir::Value* const> uses);

  Values Captures(const ir::Block& body) const;
  void HandOn(std::span<ir::Value* const> uses);
  const ir::Value* Root(const ir::Value* value) const { return assignment_.Root(value); }

  const BufferAssignment& assignment_;

  absl::flat_hash_set<const ir::Value*> live_;
  absl::flat_hash_map<const ir::Block*, std::vector<const ir::Node*>> orders_;
  absl::flat_hash_map<const void*, Values> dead_after_;  // By node or block.
  absl::flat_hash_set<ir::Value* const*> last_uses_;
  absl::flat_hash_set<const ir::Value*> handed_on_;
};

}  // namespace heddle
