#pragma once

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "ir/graph.h"

namespace heddle::passes {

struct Group {
  std::vector<const ir::Node*> members;       // In order. The last gives the group's first result.
  std::vector<const ir::Node*> more_results;  // No other user of these comes ahead of that one.
};
using Groups = absl::flat_hash_map<const ir::Node*, Group>;  // By last member.

// Decides the groups of `block`, which has no dead nodes, and of the blocks within it.
Groups FindGroups(const ir::Block& block);

}  // namespace heddle::passes
