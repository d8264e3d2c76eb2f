#pragma once

#include "absl/status/statusor.h"
#include "ir/graph.h"
#include "passes/cpu/machine.h"

namespace heddle::cpu {

// Gives each large contraction operands that its register tile can use as they are. The tile reads
// every activation many times, so any work on those is done once, into a tensor of its own:
//
//   sum of (cast(i32, x[i, k]) - zero) * cast(i32, w[k, j])
//     =>  staged[i, k] = cast(i16, cast(i32, x[i, k]) - zero)
//         sum of cast(i32, staged[i, k]) * cast(i32, cast(i16, w[k, j]))
//
// The staged type is that of the machine's best dot product, or else the sum's own. Integer sums
// stay exact. Returns whether `module` changed.
absl::StatusOr<bool> PackOperands(ir::Module& module, const Machine& machine);

}  // namespace heddle::cpu
