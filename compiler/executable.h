#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "compiler/plugin_set.h"
#include "runtime/exec/executable.h"
#include "runtime/format/program.h"

namespace heddle {

// These make a program ready to run, with the drivers and host functions of the compiler's plugins.
absl::StatusOr<std::shared_ptr<const runtime::Executable>> LoadExecutable(runtime::Program program,
                                                                          const PluginSet& plugins);
absl::StatusOr<std::shared_ptr<const runtime::Executable>> LoadExecutable(runtime::Program program,
                                                                          LazyPlugins& plugins);

}  // namespace heddle
