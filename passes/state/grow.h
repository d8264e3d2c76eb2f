#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "ir/graph.h"

namespace heddle::passes {

// Finds the states (passes/state/tie.h) that a run only lengthens. Nobody sees their layout, so
// they are stored with that axis outermost, where they can grow in place:
//
//   next = concat(past, fresh) {axis: 2}  =>  stored' = append(stored, transpose(fresh))
//                                             next = transpose(stored')
//
// It asks the tensor expression, so any op qualifies whose elements are `if(keep, past[i], ...)`.
// If `keep` depends on data, the run fails unless it holds for all of the past. Returns the axis of
// each state, or -1.
absl::StatusOr<std::vector<int>> GrowStateInPlace(int state_count, ir::Module& module);

}  // namespace heddle::passes
