#pragma once

#include "absl/status/statusor.h"
#include "ir/graph.h"

namespace heddle::passes {

// Groups the nodes that should share a kernel:
//
//   max(add(matmul(transpose(x), w), b), 0)  =>  fused(x, w, b, 0) { ... }
//
// A group is one of:
//
//   - a contraction, the views that it reads through and the element-wise ops that follow it;
//   - reductions with the element-wise ops around them, such as a spelled-out layer norm;
//   - a contraction, and all that lies between it and a second one, which is attention.
//
// One that reduces may also give out what it reduces, if nothing needs that sooner. So a group can
// never depend on itself.
//
// A node is repeated in every group that reads it if it is a view, or is far larger than what it is
// made from, as a mask is. No other is ever computed twice. Returns whether `module` changed.
absl::StatusOr<bool> Fuse(ir::Module& module);

}  // namespace heddle::passes
