// Catches kernels that stray outside their buffers, by way of the margins that Buffers leaves.

#pragma once

#include "absl/status/status.h"
#include "runtime/exec/machine.h"
#include "runtime/format/program.h"
#include "runtime/memory/buffers.h"

namespace heddle::runtime {

// Fills the margins of the launch's buffers with bytes that are NaN in every floating-point type.
// An arena's bytes serve many buffers in turn, so each launch needs this anew.
absl::Status PaintGuards(const Program& program, const Launch& launch, const Buffers& buffers,
                         Machine& machine);

// Waits for the launch, and fails if it has changed any of those bytes.
absl::Status CheckGuards(const Program& program, const Launch& launch, const Buffers& buffers,
                         Machine& machine);

}  // namespace heddle::runtime
