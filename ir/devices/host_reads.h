// The values that the host itself must read, wherever they are computed: conditions, sizes and the
// operands of host functions.

#pragma once

#include <cstddef>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "ir/graph.h"

namespace heddle::ir {

// Whether `node` calls a host function, so that its results are on the host too.
bool IsHostCall(const Node& node);
// How many of the first operands of `node` the host reads.
size_t HostOperands(const Node& node);
// The same for the results of each of its blocks.
size_t HostBlockResults(const Node& node);

// The values that the host reads for the nodes of `block`, and for those nested in them.
std::vector<Value*> HostReads(const Block& block);

// The nodes that compute any of those from sizes and constants alone. On the host they need no
// copy, and no wait for a device.
absl::flat_hash_set<const Node*> HostArithmetic(const Block& block);

}  // namespace heddle::ir
