#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "ir/graph.h"

namespace heddle::passes {

// How a group uses a value, from the least demanding to the most.
enum class Role : uint8_t {
  kEpilogue,  // One to one, all the way to the group's result.
  kOther,
  kOperand,  // Of a contraction.
};
using Uses = std::map<int, Role>;  // By group. Those of later nodes have lower numbers.

// A group, while it is being decided.
struct Draft {
  const ir::Node* root = nullptr;
  Uses users;  // Of the root. Empty if something other than a group needs it.
  const ir::Node* contraction = nullptr;
  bool has_weights = false;  // Whether an operand of that is known when compiling.
  bool reduces = false;
  int size = 0;
  std::vector<const ir::Node*> more_results;
  int merged_into = -1;
};

}  // namespace heddle::passes
