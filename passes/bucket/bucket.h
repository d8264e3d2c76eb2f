#pragma once

#include "absl/status/statusor.h"
#include "ir/graph.h"

namespace heddle::passes {

// Makes a scatter take linear time. As a tensor expression, each of its elements scans all the
// keys:
//
//   y[v, d] = sum over [i: n] where keys[i] == v of x[i, d]
//
// A host function sorts the positions by key instead, so that each element visits only its own:
//
//   order, starts = bucket(keys)
//   y[v, d] = sum over [j: starts[v + 1] - starts[v] from starts[v]] of x[order[j], d]
//
// This serves any combiner, and any key that is an expression of the reduction's axes. No two
// threads write one element, so it runs on every target and its result is the same each time. Run
// it after differentiation, which can solve the first form only. If the targets can do the op
// `scatter` in place, which costs less still, that stays. Returns whether `module` changed.
absl::StatusOr<bool> BucketReductions(ir::Module& module, bool scatters_in_place);

}  // namespace heddle::passes
