#pragma once

#include "absl/status/statusor.h"
#include "ir/graph.h"

namespace heddle::cpu {

// Chooses which axis of each stored tensor is contiguous, for the whole graph:
//
//   y[n, c, h, w] = sum(x[n, k, h, w] * weights[c, k])  =>  y[n, h, w, c] = ...
//
// A contraction with weights puts last the axis that its vectors run along, and whatever reads a
// rearranged tensor follows it. That makes a convolutional network channels-last, with no rule for
// any op and no transposing kernel. Only tensors that this target's `compute` nodes alone read are
// changed, so run this after lowering. Returns whether `module` changed.
absl::StatusOr<bool> ChooseLayouts(ir::Module& module);

}  // namespace heddle::cpu
