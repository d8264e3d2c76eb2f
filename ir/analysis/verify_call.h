#pragma once

#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "ir/graph.h"

namespace heddle::ir {

// Checks that a call fits its callee, in a module whose functions are each well formed. `fresh` has
// the symbols that its results define.
//
// A result's dimension is the callee's in the caller's terms, or else a fresh symbol. That is
// allowed even where it need not be, so simplifying a callee never breaks its callers.
absl::Status VerifyCall(const Node& call, const absl::flat_hash_set<Expr>& fresh,
                        const Module& module);

}  // namespace heddle::ir
