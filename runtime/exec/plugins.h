// Joins programs to the drivers and host functions that plugins provide.

#pragma once

#include <memory>
#include <span>

#include "absl/status/statusor.h"
#include "plugins/loader.h"
#include "runtime/exec/executable.h"
#include "runtime/format/program.h"

namespace heddle::runtime {

// A program that has only kernels for the host needs none.
bool NeedsPlugins(const Program& program);

// Makes a program ready to run, on the host and on any devices that it uses.
absl::StatusOr<std::shared_ptr<const Executable>> LoadWithPlugins(
    Program program, std::span<const LoadedPlugin> plugins);

}  // namespace heddle::runtime
