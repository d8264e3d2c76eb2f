#pragma once

#include "absl/status/statusor.h"
#include "ir/graph.h"
#include "plugins/pass_context.h"

namespace heddle::passes {

// Makes sums of bytes of the f32 contractions that have constant weights:
//
//   matmul(x, w)  =>  f32(matmul(i32(codes of x), i32(codes of w))) * w's steps * x's steps
//
// Weights get a step for each column or filter. Activations get one for each row or image, from its
// own peak, so no result depends on the rest of its batch. Calibration (plugins/int8_probes.h)
// fixes a convolution's range instead, and moves half of a product's outliers into its weights.
//
// A layer with few channels stays in f32. Returns whether `module` changed.
absl::StatusOr<bool> QuantizeContractions(ir::Module& module, PassContext& context);

}  // namespace heddle::passes
