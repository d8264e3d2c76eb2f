#pragma once

#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "base/tensor.h"
#include "runtime/format/program.h"

namespace heddle::aarch64 {

// Whether HEDDLE_EMULATED_RUNNER names the script that runs runner.cc under QEMU.
bool HasEmulator();

// Saves a program for AArch64, and has the runtime for that architecture load it and run it.
absl::StatusOr<std::vector<Tensor>> RunEmulated(const runtime::Program& program,
                                                std::span<const Tensor> inputs);

}  // namespace heddle::aarch64
