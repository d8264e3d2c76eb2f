#pragma once

#include "absl/status/statusor.h"
#include "ir/devices/config.h"
#include "ir/graph.h"

namespace heddle::passes {

// Gives every value but a constant its device, and marks each change of device with a copy. With a
// GPU as the default device:
//
//   func @main(%x, %w) {                      func @main(%x CPU, %w GPU) {
//     %e = exp(%x)                              %e CPU = exp(%x)
//     %m = on_device(%e, body = CPU)     =>     %c GPU = device_copy(%e, from = CPU, to = GPU)
//     %y = mul(%m, %w)                          %y GPU = mul(%c, %w)
//     return %y                                 return %y GPU
//   }                                         }
//
// Copies arise only at annotations and where the host reads a value. Any other clash of devices is
// an error, after which `module` is valid but unplanned. docs/text-ir.md has the rules.
//
// Run this before fusion, which keeps to the devices. Planning a planned module changes nothing.
// Returns whether `module` changed.
absl::StatusOr<bool> PlanDevices(ir::Module& module, const ir::CompilationConfig& config);

}  // namespace heddle::passes
