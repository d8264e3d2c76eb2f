// What passes use to change a graph. Each of these takes time linear in the graph's size.

#pragma once

#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "ir/builder.h"
#include "ir/graph.h"

namespace heddle::ir {

// A value for each result of a node, or none to leave the node as it is.
using Replacement = absl::StatusOr<std::vector<Value*>>;

inline Replacement Keep() { return std::vector<Value*>(); }
// For a node with one result.
Replacement ReplaceWith(const Result& value);

// Offers each node to `rule` in order, with its operands already replaced, and then removes dead
// nodes. The builder inserts ahead of the node, and what it builds has the node's sources and
// device. A replacement whose types differ from the node's is dropped. Fused bodies are not
// entered. Returns whether anything changed.
absl::StatusOr<bool> RewriteNodes(Module& module,
                                  absl::FunctionRef<Replacement(Node&, Builder&)> rule);

// Removes the nodes that nothing uses and that have no effect. Returns whether there were any.
bool RemoveDeadNodes(Block& block);

}  // namespace heddle::ir
