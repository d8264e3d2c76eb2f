#pragma once

#include "absl/status/statusor.h"
#include "ir/graph.h"
#include "plugins/pass_context.h"

namespace heddle::passes {

// Rounds the f32 operands of contractions to `context.precision`:
//
//   matmul(transpose(x), w)  =>  matmul(f32(transpose(bf16(x))), f32(w as a bf16 constant))
//
// The sums, and all other users of `x` and `w`, stay in f32. So does a contraction that:
//
//   - is depthwise or has one term, since it has no dot product to gain from;
//   - reads quantised weights or a tensor that grows in place, which stay as they are stored;
//   - has a weight that would overflow, which is a warning.
//
// Run it after differentiation, so that gradients' contractions are rounded too, and ahead of
// fusion, which puts each widening in its contraction. Returns whether `module` changed.
absl::StatusOr<bool> RoundContractions(ir::Module& module, PassContext& context);

}  // namespace heddle::passes
