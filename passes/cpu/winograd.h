#pragma once

#include "absl/status/statusor.h"
#include "ir/graph.h"
#include "passes/cpu/machine.h"

namespace heddle::cpu {

// Computes 3 by 3 convolutions of stride 1 by Winograd's minimal filtering, wherever that is
// estimated to be faster. Tiles of the image and the weights are each transformed, multiplied as 16
// or 36 matrices, and transformed back. That takes 2.25 or 4 times fewer multiplications, and 1.8
// or 4 times as many weights.
//
// The transforms mix the pixels of a tile, which would turn an infinity into NaN and spread NaN
// around. So a tile that holds either, or a value that could overflow, is computed directly.
// Convolutions of bytes are transformed in integers, and stay exact.
//
// It matches lowered kernels by their structure, so it covers a convolution's gradient too. Run it
// after layouts are chosen. Returns whether `module` changed.
absl::StatusOr<bool> UseWinograd(ir::Module& module, const Machine& machine);

}  // namespace heddle::cpu
