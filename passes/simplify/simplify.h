#pragma once

#include "absl/status/statusor.h"
#include "ir/graph.h"

namespace heddle::passes {

// Inlines calls, and then applies these rules until none does:
//
//   op(constants)                =>  a constant, within the bounds of fold_constants.h
//   arithmetic on `sizes`        =>  sizes
//   an op that changes nothing   =>  its operand
//   a repeat of an earlier node  =>  that node
//   matmul(a * scalar, b)        =>  matmul(a, b) * scalar
//
// and those for quantised tensors, in integer_sums.h and requantize.h. It removes dead nodes too.
// Run it before fusion, which hides nodes from one another. Returns whether `module` changed.
absl::StatusOr<bool> Simplify(ir::Module& module);

}  // namespace heddle::passes
