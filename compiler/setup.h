#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/compiler.h"
#include "compiler/plugin_set.h"
#include "ir/devices/config.h"
#include "ir/graph.h"
#include "plugins/pass_context.h"

namespace heddle {

// What the passes of one compilation work with.
struct Setup {
  std::unique_ptr<const ir::CompilationConfig> config;  // It has a CPU compute target.
  PassContext context;
  std::vector<std::string> source_nodes;  // Each once, in the model's order.
  // If false, all is on the host and nothing need say so.
  bool needs_planning = false;
};

// Settles the targets and devices, and attaches the pins to `module`, which is as it was imported.
// Neither a device nor its driver need be present, unless a target lacks an `arch` that it needs.
// See Compile for `source_nodes`.
absl::StatusOr<Setup> SetUp(ir::Module& module, const PluginSet& plugins,
                            const CompileOptions& options,
                            std::span<const std::string> source_nodes);

// What a compilation with `options` would find out about this machine's devices, and about the
// tools that generate their code. It fails if a target cannot say.
absl::StatusOr<std::string> DescribeDevicesAndToolchains(const PluginSet& plugins,
                                                         const CompileOptions& options);

}  // namespace heddle
