#pragma once

#include <optional>
#include <vector>

#include "ir/graph.h"
#include "plugins/target.h"

namespace heddle {

// A `loop` node in the form that one kernel can run. Its number of iterations is a size, and it
// carries a counter, states of fixed shapes, and stacks that each iteration appends to.
struct CountedLoop {
  // One iteration. Its first inputs and outputs are the states, and its other outputs are appended.
  te::Program program;
  Recurrence recurrence;
  std::vector<ir::Value*> operands;       // By input. A state's is its initial value.
  std::vector<const ir::Value*> results;  // By output. The counter is not among them.
};

// Returns nothing unless `loop` is of that form, and an iteration is so quick that launching its
// kernels would be much of its time. `step` is a fresh symbol.
std::optional<CountedLoop> AsSmallCountedLoop(const ir::Node& loop, const ir::Expr& step);

}  // namespace heddle
