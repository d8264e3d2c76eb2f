#pragma once

#include "absl/status/statusor.h"
#include "ir/graph.h"

namespace heddle::ir {

struct InlineCallsOptions {
  // Whether to inline a call that has a device recorded for a parameter or a result. Those records
  // are then lost.
  bool placed_calls = false;
};

// Replaces each call that is not recursive by its callee's body, and removes the functions that
// this leaves uncalled. Returns whether `module` changed. Fails quickly if that would make too
// many nodes, or nest too deeply.
absl::StatusOr<bool> InlineCalls(Module& module, const InlineCallsOptions& options = {});

}  // namespace heddle::ir
