#pragma once

#include <vector>

#include "ir/graph.h"

namespace heddle {

// Returns the nodes of `block` that need instructions, in the order in which the host should start
// them. One thread feeds all the devices, so whatever holds it up goes as late as it can:
//
//   1. copies, which start at once,
//   2. kernels on devices, which are only queued, one device after another,
//   3. kernels on the host,
//   4. anything that must wait for a copy out of a device.
//
// Only pure kernels and copies move, and none past a node of another kind, which may define or
// check a size. On a single device, nothing moves.
std::vector<const ir::Node*> IssueOrder(const ir::Block& block);

}  // namespace heddle
