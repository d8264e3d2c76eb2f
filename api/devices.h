// Joins programs to the drivers and host functions that plugins provide.

#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "api/plugin_set.h"
#include "runtime/executable.h"
#include "runtime/program.h"

namespace heddle {

// Makes a program ready to run, on the host and on any devices that it uses.
absl::StatusOr<std::shared_ptr<const runtime::Executable>> LoadExecutable(runtime::Program program,
                                                                          const PluginSet& plugins);

}  // namespace heddle
