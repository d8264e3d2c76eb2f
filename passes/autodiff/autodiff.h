#pragma once

#include "absl/status/status.h"
#include "ir/graph.h"
#include "plugins/pass_context.h"

namespace heddle::autodiff {

// Which gradients to add to the entry function.
struct GradientRequest {
  std::vector<std::string> wrt;  // Names of inputs and replaceable weights.
  std::vector<std::string> of;   // Names of outputs. If empty, every float output.
};

// Makes the entry function compute gradients as well:
//
//   func @main(%x) {              func @main(%x, %y_grad role(head)) {
//     %y = exp(%x)          =>      %y = exp(%x)
//     return %y as "y"              %g = compute(%y, %y_grad, ...)
//   }                               return %y as "y", %g as "x_grad"
//                                 }
//
// It gains an input for each output of `request.of`, and an output for each of `request.wrt`, after
// its own and in that order. If a name is taken, as when differentiating again, a number follows
// it.
absl::Status AddGradients(ir::Module& module, const GradientRequest& request);

}  // namespace heddle::autodiff
