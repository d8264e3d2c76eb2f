#pragma once

#include "absl/status/statusor.h"
#include "ir/graph.h"
#include "plugins/pass_context.h"

namespace heddle::placement {

// Chooses a device for every node, and lets the planner copy any operand, so that it cannot clash:
//
//   %y = exp(%x)  =>  %free = on_device(%x, body = on(), result = on())
//                     %y on(type = "cuda", ordinal = 0, ...) = exp(%free)
//
// A pinned node stays on its device. Any other goes to the default device or, if the context asks
// for that, to wherever makes the estimated run shortest within the devices' memory. If its target
// cannot compile it, it goes to the CPU. The context gets the reasons.
//
// A module that has annotations or copies of its own is left to the planner as it is. Returns
// whether `module` changed.
absl::StatusOr<bool> PlaceNodes(ir::Module& module, PassContext& context);

}  // namespace heddle::placement
