#pragma once

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "compiler/plugin_set.h"
#include "ir/graph.h"
#include "plugins/target.h"

namespace heddle {

// The code for a module's distinct computations, and which of them each node is.
struct Kernels {
  struct Use {
    int target = 0;  // An index into `generated`.
    int plan = 0;    // An index into that target's plans.
    std::vector<te::Requirement> requirements;
  };

  std::vector<GeneratedCode> generated;  // One for each target that has a kernel.
  absl::flat_hash_map<const ir::Node*, Use> uses;
};

// Compiles each node that needs a kernel for the target of its results' device, or for
// `default_target` if that has none. Nodes that compute the same for one target share a plan,
// whatever their devices.
absl::StatusOr<Kernels> CompileKernels(const ir::Module& module, const ir::Target& default_target,
                                       const PluginSet& plugins, int threads);

}  // namespace heddle
