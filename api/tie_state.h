// State is a pair of an input and an output that callers do not see: what one run gives for the
// output, the next one gets as the input. In the graph, such pairs are the last parameters and
// results of the entry function.

#pragma once

#include <span>

#include "absl/status/statusor.h"
#include "api/compiler.h"
#include "ir/graph.h"

namespace heddle {

// Moves the pairs that `ties` name to the end, and returns how many there are. A symbol that only
// a state's input has becomes a constant if the output has one in its place.
absl::StatusOr<int> TieState(std::span<const Tie> ties, ir::Module& module);

}  // namespace heddle
