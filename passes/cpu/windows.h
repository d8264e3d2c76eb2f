#pragma once

#include "absl/status/statusor.h"
#include "ir/graph.h"

namespace heddle::cpu {

// Reduces over a window one axis at a time, where neighbouring windows overlap enough:
//
//   y[i, j] = max over [r, s] of x[i + r, j + s]
//     =>  columns[i, k] = max over [r] of x[i + r, k]
//         y[i, j] = max over [s] of columns[i, j + s]
//
// Returns whether `module` changed.
absl::StatusOr<bool> SeparateWindows(ir::Module& module);

}  // namespace heddle::cpu
