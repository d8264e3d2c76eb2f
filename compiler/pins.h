#pragma once

#include <map>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "compiler/compiler.h"
#include "ir/graph.h"

namespace heddle {

using PinsByNode = std::map<std::string, const Pin*>;

// Finds the last pin that matches each source node, as a shell's pattern or letter for letter. A
// pin that matches none is an error.
absl::StatusOr<PinsByNode> MatchPins(std::span<const Pin> pins,
                                     std::span<const std::string> source_nodes);

// Gives the results of each pinned node their device. The nodes in a branch or a loop have its pin
// unless they have their own.
void AttachPins(const PinsByNode& pins, ir::Module& module);

}  // namespace heddle
