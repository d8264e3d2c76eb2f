// State is a pair of an input and an output that callers do not see: what one run gives for the
// output, the next one gets as the input. In the graph, such pairs are the last parameters and
// results of the entry function.

#pragma once

#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "ir/graph.h"

namespace heddle::passes {

// Each of `ties` is OUTPUT=INPUT, where a `*` is the same text in both, or else "auto", which
// ties each output "present..." to an input "past_key_values..." or "past...".
//
// Moves the pairs that they name to the end, and returns how many there are. A symbol that only
// a state's input has becomes a constant if the output has one in its place.
absl::StatusOr<int> TieState(std::span<const std::string> ties, ir::Module& module);

}  // namespace heddle::passes
