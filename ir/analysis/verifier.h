#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "ir/graph.h"

namespace heddle::ir {

// Checks that `module` is well formed: that its parts are linked up, that each value and symbol is
// defined wherever it is used, that a fused body uses only its parameters, that each result has the
// type that its op infers, and that each call fits its callee. Any module may be passed, since the
// checks run in that order.
absl::Status Verify(const Module& module);

struct Defect {
  size_t function = 0;         // An index into Module::functions.
  const Node* node = nullptr;  // Null if the fault is the function's own.
  std::string cause;
};

// The same for a module that has a function, for callers that know where its nodes came from.
std::optional<Defect> FindDefect(const Module& module);

}  // namespace heddle::ir
