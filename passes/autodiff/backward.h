#pragma once

#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "ir/graph.h"

namespace heddle::autodiff {

struct Seed {
  ir::Value* value;
  ir::Value* head;  // It has the value's shape, though perhaps under other symbols.
};

// Appends to `block` the gradient of the seeds' values, each weighted by its head, by each of
// `wrt`. The new nodes have the sources and the device of the nodes that they come from.
//
// An `if` gets an `if` that computes the branch again and then its gradient. A loop, a call or a
// host function on the way from `wrt` to a seed is an error that names the node.
absl::StatusOr<std::vector<ir::Value*>> EmitBackward(ir::Block& block, std::span<const Seed> seeds,
                                                     std::span<ir::Value* const> wrt);

}  // namespace heddle::autodiff
